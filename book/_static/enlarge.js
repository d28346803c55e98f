// On a narrow screen a figure is shrunk to fit. A tap shows it at its own size, scrolled to the spot that was tapped.
document.addEventListener("click", (event) => {
  const frame = event.target.closest(".result-figure-output");
  if (!frame || event.target.closest(".vega-bindings")) return;
  const place = (event.clientX - frame.getBoundingClientRect().left) / frame.clientWidth;
  frame.classList.toggle("enlarged");
  frame.scrollLeft = place * (frame.scrollWidth - frame.clientWidth);
});

// A chart measures its frame when the window resizes, which is before the sidebars have finished sliding.
addEventListener("load", () => {
  const frame = document.querySelector(".result-figure-output:has(.chart)");
  let width = frame?.clientWidth;
  const remeasure = () => {
    if (frame.clientWidth !== width) dispatchEvent(new Event("resize"));
    width = frame.clientWidth;
  };
  if (frame) new ResizeObserver(() => requestAnimationFrame(remeasure)).observe(frame);
});
