// A dashboard's chart. Its points may each stand for many steps, and dragging across it zooms every chart.

const FEWEST_STEPS_IN_VIEW = 10;
const ZOOM_BY_KEY = 5;

class ZoomingChart extends MetricChart {
  constructor(description, totalSteps, openStep, zoom) {
    super(description, totalSteps, openStep);
    this.zoom = zoom;
    this.detail = Object.assign(element("div", "stretch-reading"), { hidden: true });
    this.card.append(this.detail);
    this.area.setAttribute("aria-label", `${this.area.getAttribute("aria-label")}, plus zooms in and minus out`);
    this.area.addEventListener("keydown", (event) => this.zoomByKey(event));
    this.area.addEventListener("blur", () => this.plot?.setCursor({ left: -10, top: -10 }));
  }

  showPoints({ values, extremes, width }, { switches, latest, step }) {
    Object.assign(this, { width, latest, lastStep: step });
    this.area.dataset.empty = this.zoom.range ? "Nothing in these steps." : this.description.empty;
    this.show(values, switches, extremes);
  }

  zoomAround(middle, steps) {
    const span = Math.max(steps, FEWEST_STEPS_IN_VIEW);
    if (span >= this.lastStep) return this.zoom.out();
    const first = Math.max(0, Math.min(middle - span / 2, this.lastStep - FEWEST_STEPS_IN_VIEW));
    this.zoom.to(first, first + span);
  }

  zoomByKey({ key, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return;
    if (key === "Escape") return this.zoom.out();
    const factor = { "+": 1 / ZOOM_BY_KEY, "=": 1 / ZOOM_BY_KEY, "-": ZOOM_BY_KEY }[key];
    if (!factor || !this.plot) return;
    const [first, last] = this.zoom.range ?? [0, this.lastStep];
    this.zoomAround(this.chosenStep(), (last - first) * factor);
  }

  zoomToSelection(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    const [first, last] = [left, left + width].map((position) => plot.posToVal(position, "x"));
    plot.setSelect({ width: 0, height: 0 }, false);
    this.zoomAround((first + last) / 2, last - first);
  }

  // Of the steps that a point stands for, the one worth reading is its spike.
  chosenStep() {
    const chosen = this.drawn.map((line) => line[this.chosenIndex()]).filter(({ extremes }) => extremes);
    const spikes = chosen.flatMap(({ value, extremes: [low, lowStep, high, highStep] }) => [
      { step: highStep, size: high - value },
      { step: lowStep, size: value - low },
    ]);
    return spikes.sort((a, b) => b.size - a.size)[0]?.step ?? super.chosenStep();
  }

  showReading() {
    super.showReading();
    this.detail.hidden = true;
    if (!this.plot) return;
    const { format, series_read: count, series } = this.description;
    if (this.plot.cursor.idx == null) {
      // The last point may be a mean, or be of steps long past.
      this.reading.textContent = this.metrics.slice(0, count).map((name) => formatValue(this.latest[name], format)).join(" · ");
      return;
    }
    const points = this.drawn.map((line) => line[this.chosenIndex()]);
    if (this.width === 1 || !points.some(({ extremes }) => extremes)) return;
    const { step } = points[0];
    const first = Math.floor((step - 1) / this.width) * this.width + 1;
    const rows = points.flatMap(({ value, extremes }, at) => {
      if (!extremes) return [];
      const [low, high] = [0, 2].map((end) => `${formatValue(extremes[end], format)} at ${formatStep(extremes[end + 1])}`);
      const label = points.length > 1 ? `${series[this.metrics[at]]}: ` : "";
      return element("div", "", `${label}mean ${formatValue(value, format)}, lowest ${low}, highest ${high}`);
    });
    this.reading.textContent = points.map(({ value }) => formatValue(value, format)).join(" · ");
    this.detail.replaceChildren(element("strong", "", `Steps ${formatStep(first)} to ${formatStep(step)}`), ...rows);
    this.detail.hidden = false;
  }

  stepRange(last) {
    return this.zoom.range ?? super.stepRange(last);
  }

  options() {
    const options = super.options();
    options.cursor.drag = { x: true, y: false, setScale: false, dist: 6 };
    options.hooks.setSelect = [(plot) => this.zoomToSelection(plot)];
    return options;
  }
}
