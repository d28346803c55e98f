// What a reader would find wrong with the open page, as a list of "kind: detail". It moves every control.
async (patience) => {
  const faults = [];
  const all = (selector, root = document.querySelector("article")) => [...root.querySelectorAll(selector)];
  const until = async (holds) => {
    for (const end = Date.now() + patience; !holds(); await new Promise((go) => setTimeout(go, 50))) {
      if (Date.now() > end) return false;
    }
    return true;
  };
  for (const folded of all("details")) folded.open = true;

  await until(() => all(".math").every((formula) => formula.querySelector("mjx-container svg")));
  for (const formula of all(".math")) {
    // MathJax draws a macro that it does not know in red, and reports no error.
    if (!formula.querySelector("mjx-container svg") || formula.querySelector("[data-mjx-error], [data-mml-node=mtext][fill=red]")) {
      faults.push(`formula: ${formula.textContent.slice(0, 80)}`);
    }
  }
  const prose = document.querySelector("article").cloneNode(true);
  for (const other of all("pre, code, script, style, .math, .sig, .field-list strong", prose)) other.remove();
  for (const [raw] of prose.textContent.matchAll(/\$[^$\n]+\$|\$\$|\\[a-zA-Z]{2,}|\\[([]/g)) faults.push(`formula: ${raw}`);
  for (const [raw] of prose.textContent.matchAll(/\{[{%#].{0,40}|\*\*\w.{0,40}|\]\([\w./#]+\)/g)) faults.push(`markup: ${raw}`);

  for (const image of all("img")) {
    if (!image.naturalWidth) faults.push(`image: ${image.src.slice(0, 80)}`);
    // Sphinx gives an image with no alt text its file's name.
    if (!image.alt.trim() || /\.(png|jpe?g|svg)$/.test(image.alt)) faults.push(`alt text: ${image.src.slice(0, 80)}`);
  }
  for (const player of all("audio")) {
    if (!(await until(() => player.duration > 0))) faults.push(`sound: ${player.ariaLabel}`);
    if (!player.ariaLabel) faults.push("alt text: a sound");
  }

  const move = (control) => {
    if (control.tagName == "SELECT") control.selectedIndex = (control.selectedIndex + 1) % control.length;
    else if (control.type == "range") control.value = control.value == control.max ? control.min : control.max;
    else return control.click();
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
  };
  for (const chart of all(".chart")) {
    if (!(await until(() => chart.querySelector("canvas, svg .role-mark > *")))) faults.push("chart: not drawn");
    else if (["", "Vega visualization"].includes(chart.ariaLabel ?? chart.querySelector("[aria-label]")?.ariaLabel ?? "")) {
      faults.push("alt text: a chart");
    }
  }
  for (const control of all("select, input:not([type=radio]:checked)")) {
    const chart = control.closest(".chart");
    const picture = () =>
      chart ? chart.querySelector("canvas")?.toDataURL() ?? chart.querySelector("svg").outerHTML : all("tr[hidden]").length;
    const before = picture();
    move(control);
    if (!(await until(() => picture() != before))) faults.push(`control: ${control.name} changes nothing`);
    if (!chart) {
      control.selectedIndex = -1; // the ledger's filters are tried one at a time
      move(control);
    }
  }
  return faults;
}
