// Keeps a run's charts in step with its socket. HTMX swaps every other part of the page by itself.

const dashboard = document.getElementById("dashboard");
const charts = new Map();
const allSteps = new ChartPoints();
let update;

function openStep(step, split) {
  const url = `${location.pathname}?step=${step}&split=${split}`;
  htmx.ajax("GET", url, { source: "#groups", target: "#held-groups" }).then(() => {
    document.getElementById("groups").scrollIntoView({ block: "start" });
  });
}

// A metric may first be reported late, and its chart must still land where a reload would put it.
function place({ card, description }) {
  const row = document.getElementById(description.large ? "large-charts" : "small-charts");
  const follower = [...row.children].find((other) => {
    const { order, title } = charts.get(other.dataset.metric).description;
    return order > description.order || (order > 0 && order === description.order && title > description.title);
  });
  row.insertBefore(card, follower ?? null);
}

function drawCharts() {
  const points = zoom.points ?? allSteps;
  for (const chart of charts.values()) chart.showPoints(points, update);
  const steps = zoom.points ? `Steps ${zoom.range.map(formatStep).join(" to ")}.` : "";
  const detail = points.width > 1 ? `A line is the mean of every ${formatStep(points.width)} steps, and its band their range.` : "";
  const told = zoom.problem || `${steps} ${detail}`.trim();
  const status = document.getElementById("chart-detail");
  if (status.textContent !== told) status.textContent = told;
  document.getElementById("zoom-out").hidden = !zoom.points;
}

const zoom = new Zoom(dashboard.dataset.pointsUrl, drawCharts);
document.getElementById("zoom-out").addEventListener("click", () => zoom.out());

// The first load and every later message come through here, so a reloaded page equals a live one.
function applyUpdate() {
  update = JSON.parse(document.getElementById("run-data").dataset.charts);
  allSteps.take(update);

  // A resumed run may go back to before a metric was first reported.
  const wanted = new Set(update.charts.map(({ series }) => Object.keys(series)[0]));
  for (const [key, chart] of charts) {
    if (wanted.has(key)) continue;
    chart.remove();
    charts.delete(key);
  }
  for (const description of update.charts) {
    const key = Object.keys(description.series)[0];
    const known = charts.get(key);
    if (known) known.totalSteps = update.steps;
    // A new reward may add its terms to a chart.
    if (known && JSON.stringify(known.description) === JSON.stringify(description)) continue;
    const chart = new ZoomingChart(description, update.steps, update.opens[description.split] ? openStep : null, zoom);
    charts.set(key, chart);
    if (known) known.card.before(chart.card);
    else place(chart);
    known?.remove();
  }
  drawCharts();
  zoom.keepUpWith(update);
  const audits = document.getElementById("audit-charts");
  if (audits) showAudits(audits, update, openStep);
}

// New rollouts wait while someone is pressing, selecting or tabbing through the ones on show.
let waitingGroups = null;
function groupsAreInUse() {
  const groups = document.getElementById("latest-groups");
  const selection = getSelection();
  const selected = !selection.isCollapsed && groups.contains(selection.anchorNode);
  return selected || groups.matches(":active") || (groups.checkVisibility() && groups.querySelector(":focus-visible"));
}
dashboard.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  if (detail.target.id !== "latest-groups") return;
  detail.shouldSwap = !groupsAreInUse();
  waitingGroups = detail.shouldSwap ? null : detail.fragment.firstElementChild;
});
setInterval(() => {
  if (!waitingGroups || groupsAreInUse()) return;
  document.getElementById("latest-groups").replaceWith(waitingGroups);
  htmx.process(waitingGroups);
  waitingGroups = null;
}, 500);

// Stop or Pause turns into Resume in the same place. It keeps the focus, and a double click must not press both.
const steeringId = (target) => (target.matches("#run-controls [id]") ? target.id : "");
let focusedControl = "";
dashboard.addEventListener("htmx:wsBeforeMessage", () => (focusedControl = steeringId(document.activeElement)));
dashboard.addEventListener("htmx:wsAfterMessage", () => {
  if (focusedControl) document.getElementById(focusedControl)?.focus({ preventScroll: true });
});
document.addEventListener("click", (event) => event.detail > 1 && steeringId(event.target) && event.stopPropagation(), true);

htmx.config.wsReconnectDelay = (retries) => Math.min(500 * 2 ** retries, 5000);
dashboard.addEventListener("htmx:wsOpen", ({ detail }) => {
  document.getElementById("disconnected").hidden = true;
  detail.socketWrapper.send(`${update.sequence} ${update.width}`);
});
dashboard.addEventListener("htmx:wsClose", ({ detail }) => {
  const signedOut = detail.event.code === 4403;
  if (signedOut) location.reload();
  document.getElementById("disconnected").hidden = false;
});
dashboard.addEventListener("htmx:wsAfterMessage", applyUpdate);
applyUpdate();
