// A sweep's curves: for each combination, the mean over its seeds within a band from the lowest to the highest.

class SpreadChart {
  constructor(title) {
    this.reading = element("span", "reading");
    const caption = element("figcaption", "");
    caption.append(element("strong", "", title), this.reading);
    this.area = element("div", "plot");
    this.area.dataset.empty = "Appears once a run has got that far.";
    this.area.setAttribute("role", "img");
    this.area.setAttribute("aria-label", `${title} by step. The table above has the final figures.`);
    this.key = element("div", "key");
    this.card = element("figure", "chart card");
    this.card.append(caption, this.area, this.key);
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.area);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot?.redraw());
  }

  size() {
    return { width: this.area.clientWidth, height: this.area.clientHeight };
  }

  // Each line's points are its step, mean, lowest, highest and count of seeds.
  show(lines) {
    this.lines = lines.map(({ label, points }) => ({ label, at: new Map(points.map(([step, ...rest]) => [step, rest])) }));
    this.steps = [...new Set(this.lines.flatMap(({ at }) => [...at.keys()]))].sort((a, b) => a - b);
    const rows = this.lines.flatMap(({ at }) => [0, 1, 2].map((part) => this.steps.map((step) => at.get(step)?.[part] ?? null)));
    this.card.dataset.points = this.steps.length;
    if (this.plot) this.plot.setData([this.steps, ...rows]);
    else if (this.steps.length) this.plot = new uPlot(this.options(), [this.steps, ...rows], this.area);
    this.showReading();
  }

  showReading() {
    const step = this.steps[this.plot?.cursor.idx];
    this.reading.textContent = step == null ? "" : `step ${step}`;
    const entries = this.lines.map(({ label, at }, place) => {
      const [mean, , , count] = at.get(step) ?? [];
      return element("span", `swatch series-${place}`, count ? `${label}: ${formatValue(mean)} (n = ${count})` : label);
    });
    this.key.replaceChildren(...entries);
  }

  options() {
    const ink = { stroke: () => token("muted"), font: `11px ${token("font")}`, ticks: { show: false }, gap: 4 };
    const edge = { stroke: "transparent", width: 0, spanGaps: true, points: { show: false } };
    const colour = (place, opacity = "") => () => token(`series-${place}`) + opacity;
    return {
      ...this.size(),
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      hooks: { setCursor: [() => this.showReading()] },
      scales: { x: { time: false, range: (_, __, last) => [0, Math.max(last, 1)] } },
      axes: [
        { ...ink, size: 22, grid: { show: false }, filter: (_, ticks) => ticks.map((tick) => (tick % 1 ? null : tick)) },
        { ...ink, size: 44, grid: { stroke: () => token("line"), width: 1 }, values: (_, ticks) => ticks.map((tick) => formatValue(tick)) },
      ],
      series: [
        {},
        ...this.lines.flatMap((_, place) => {
          const points = { show: () => this.steps.length <= 12, size: 5, fill: colour(place) };
          return [{ stroke: colour(place), width: 2, spanGaps: true, points }, edge, edge];
        }),
      ],
      bands: this.lines.map((_, place) => ({ series: [3 * place + 3, 3 * place + 2], fill: colour(place, "26") })),
    };
  }
}

const spreadCharts = new Map();

function showCurves() {
  for (const { name, title, lines } of JSON.parse(document.getElementById("combinations").dataset.curves)) {
    if (!spreadCharts.has(name)) {
      spreadCharts.set(name, new SpreadChart(title));
      document.getElementById("sweep-charts").append(spreadCharts.get(name).card);
    }
    spreadCharts.get(name).show(lines);
  }
}

document.getElementById("sweep").addEventListener("htmx:afterSwap", showCurves);
showCurves();
