// Paper is white: a page that is read in the dark theme prints in the light one.
window.addEventListener("beforeprint", () => {
  const settings = document.documentElement.dataset;
  const theme = settings.theme;
  settings.theme = "light";
  window.addEventListener("afterprint", () => (settings.theme = theme), { once: true });
});
