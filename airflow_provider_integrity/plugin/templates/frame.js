// Holds one of our pages, which run no script, and does for it what Airflow's frame does not.
const frame = document.querySelector("iframe");
const [, home, path] = location.pathname.match(/^(.*?\/integrity\/)frame\/(.*)$/);
const airflow = parent.document.documentElement;
let darkRules = [];

function followTheme() {
  const dark = airflow.classList.contains("dark");
  if (!dark && !airflow.classList.contains("light")) return;
  for (const root of [document, frame.contentDocument]) root.documentElement.style.colorScheme = dark ? "dark" : "light";
  for (const rule of darkRules) rule.media.mediaText = dark ? "screen" : "not all";
}

// Airflow's frame may not load a page over Airflow, nor on 3.1 start a download, so Airflow's own window does both.
function openInAirflow(event) {
  const link = event.target.closest("a[target=_top], a[download]");
  if (!link || parent === window || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hasAttribute("download")) return parent.document.importNode(link).click();
  parent.history.pushState(null, "", link.href);
  parent.dispatchEvent(new PopStateEvent("popstate"));
}

frame.addEventListener("load", () => {
  const page = frame.contentDocument;
  if (!page?.location.pathname.startsWith(home)) return;
  const rules = [...page.styleSheets].flatMap(sheet => [...sheet.cssRules]);
  darkRules = rules.filter(rule => rule.media?.mediaText.includes("prefers-color-scheme: dark"));
  followTheme();
  page.addEventListener("click", openInAirflow);
  // On a load, Airflow copies this address into its own, so that a page can be reloaded and shared.
  history.replaceState(null, "", `${home}frame/${page.location.pathname.slice(home.length)}${page.location.search}`);
  frameElement?.dispatchEvent(new Event("load"));
});
new MutationObserver(followTheme).observe(airflow, { attributeFilter: ["class"] });
frame.src = home + path + location.search;
