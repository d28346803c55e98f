// The download button saves the page's notebook. A browser would show a linked file on disk as raw JSON, and may
// not fetch it; so the build leaves a script beside each notebook, which hands its text to `saveNotebook`.
function saveNotebook(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  link.download = name;
  link.click();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(".btn-download-source-button[href$='.ipynb']");
  if (!button) return;
  event.preventDefault();
  document.head.append(Object.assign(document.createElement("script"), { src: `${button.href}.js` }));
});
