const ROWS_AT_A_TIME = 100;
const rows = all("#rows > li").map((item) => ({
  item,
  text: item.textContent.toLowerCase(),
  labels: all(".label", item).map((label) => label.textContent),
}));
const query = byId("query");
let [outcome, labels, limit] = ["", [], ROWS_AT_A_TIME];

function show() {
  const words = query.value.toLowerCase().split(/\s+/);
  let matches = 0;
  for (const row of rows) {
    const holds =
      (!outcome || row.item.className === outcome) &&
      labels.every((label) => row.labels.includes(label)) &&
      words.every((word) => row.text.includes(word));
    row.item.hidden = !holds || ++matches > limit;
  }
  byId("rows").classList.add("filtered");
  byId("more").hidden = matches <= limit;
  byId("shown").textContent = matches
    ? `${Math.min(limit, matches)} of ${counted(matches, "result")}`
    : "Nothing matches.";
  for (const chip of all("[data-outcome]")) chip.setAttribute("aria-pressed", chip.dataset.outcome === outcome);
  byId("labels").replaceChildren(...labels.map(labelChip));
}

function labelChip(label) {
  const chip = element("button", "chip", label, element("span", "count", "×"));
  chip.setAttribute("aria-pressed", true);
  chip.addEventListener("click", () => filter(() => (labels = labels.filter((other) => other !== label))));
  return chip;
}

/** The filter is kept in the address, so that it survives a visit to a result's page. */
function filter(change) {
  change?.();
  limit = ROWS_AT_A_TIME;
  const parts = [["q", query.value], ["outcome", outcome], ...labels.map((label) => ["label", label])];
  toAddress(new URLSearchParams(parts.filter(([, value]) => value)));
  show();
}

function readAddress() {
  const asked = fromAddress();
  [query.value, outcome, labels] = [asked.get("q") ?? "", asked.get("outcome") ?? "", asked.getAll("label")];
  show();
}

query.addEventListener("input", () => filter());
for (const chip of all("[data-outcome]")) {
  chip.addEventListener("click", () => filter(() => (outcome = chip.dataset.outcome)));
}
byId("rows").addEventListener("click", ({ target }) => {
  if (target.matches(".label")) filter(() => (labels = [...new Set([...labels, target.textContent])]));
});
byId("more").addEventListener("click", () => {
  limit *= 3;
  show();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !isTyping(event)) {
    event.preventDefault();
    query.focus();
  }
});
addEventListener("hashchange", readAddress);
readAddress();
