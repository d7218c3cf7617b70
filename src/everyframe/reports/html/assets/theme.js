{
  const root = document.documentElement;
  const key = "everyframe-theme";
  // A sandboxed page may not touch storage, and then the choice lasts until the page is left.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  root.dataset.theme = stored((storage) => storage.getItem(key)) ?? "";
  document.getElementById("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = chosen === system ? "" : chosen;
    stored((storage) => storage.setItem(key, root.dataset.theme));
  });
}
