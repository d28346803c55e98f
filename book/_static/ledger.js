// Filters the front page's ledger by paper, verdict and kind of evidence.
function filterLedger(form) {
  const allows = (name, value) => [value, ""].includes(form.elements[name].value);
  let shown = 0;
  for (const section of document.querySelectorAll("section[data-paper]")) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const { verdict, evidence } = row.dataset;
      row.hidden = !(allows("paper", section.dataset.paper) && allows("verdict", verdict) && allows("evidence", evidence));
      if (!row.hidden) shown += 1;
    }
    section.hidden = rows.every((row) => row.hidden);
  }
  form.querySelector("output").value = `${shown} claim${shown == 1 ? "" : "s"}`;
}

document.addEventListener("change", (event) => {
  const form = event.target.closest("#ledger-filters");
  if (form) filterLedger(form);
});

// A count in the summary leads to its own rows.
document.addEventListener("click", (event) => {
  const count = event.target.closest(".verdict-count");
  if (!count) return;
  const form = document.getElementById("ledger-filters");
  const chosen = { paper: count.dataset.of, verdict: count.dataset.verdict, evidence: "" };
  for (const [name, value] of Object.entries(chosen)) form.elements[name].value = value;
  filterLedger(form);
});
