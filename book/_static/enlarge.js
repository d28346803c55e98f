// On a narrow screen a figure is shrunk to fit. A tap shows it at its own size, scrolled to the spot that was tapped.
document.addEventListener("click", (event) => {
  const frame = event.target.closest(".result-figure-output");
  if (!frame || event.target.closest(".vega-bindings")) return;
  const place = (event.clientX - frame.getBoundingClientRect().left) / frame.clientWidth;
  frame.classList.toggle("enlarged");
  frame.scrollLeft = place * (frame.scrollWidth - frame.clientWidth);
});
