// The front page's ledger shows the claims that the address asks for, as in index.html?kind=experiment&verdict=consistent.
function filterLedger() {
  const form = document.getElementById("ledger-filters");
  if (!form) return;
  const asked = new URLSearchParams(location.search);
  for (const select of form.querySelectorAll("select")) {
    select.value = asked.get(select.name) ?? "";
    if (select.selectedIndex < 0) select.value = "";
  }
  const wanted = [...new FormData(form)].filter(([, value]) => value);
  let shown = 0;
  for (const section of document.querySelectorAll("section[data-paper]")) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const has = { ...section.dataset, ...row.dataset };
      row.hidden = !wanted.every(([name, value]) => has[name] == value);
      if (!row.hidden) shown += 1;
    }
    section.hidden = rows.every((row) => row.hidden);
  }
  form.querySelector("output").value = `${shown} claim${shown == 1 ? "" : "s"}`;
}

// Charts and formulas above a claim are drawn after the page has opened, and would push it out of sight.
function holdClaimInView() {
  const row = document.querySelector(".claims tr:target");
  if (!row || performance.getEntriesByType("navigation")[0]?.type != "navigate") return;
  const watcher = new ResizeObserver(() => row.scrollIntoView({ behavior: "instant" }));
  watcher.observe(row.closest("article") ?? document.body);
  for (const move of ["wheel", "keydown", "pointerdown"]) addEventListener(move, () => watcher.disconnect());
}

document.addEventListener("change", (event) => {
  const form = event.target.closest("#ledger-filters");
  if (!form) return;
  const address = new URL(location);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  address.hash = form.id;
  history.replaceState(null, "", address);
  filterLedger();
});
document.addEventListener("DOMContentLoaded", filterLedger);
addEventListener("popstate", filterLedger);
addEventListener("load", holdClaimInView);
