// Several runs on each chart. A line has a colour and a pattern of its own, so that neither has to be told apart alone.

const LINE_DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];

class OverlaidChart extends MetricChart {
  constructor({ lines, extremes, ...description }, { runs, steps }) {
    super({ ...description, series: { ...runs }, empty: "None of these runs has a value." }, steps, null);
    this.card.dataset.metric = description.metric;
    this.lines = lines;
    this.extremes = extremes;
  }

  buildKey() {
    const key = super.buildKey();
    const entries = Object.values(this.description.series).map((name, at) => {
      const entry = element("span", "run-reading");
      entry.append(element("span", `line-key line-${at}`), element("bdi", "", name), element("strong", ""));
      return entry;
    });
    this.values = entries.map((entry) => entry.lastChild);
    key.replaceChildren(...entries, this.switchKey);
    return key;
  }

  draw(switches) {
    const points = new Map();
    this.lines.forEach((line, at) => line.forEach(([step, value]) => points.set(step, { ...points.get(step), [at]: value })));
    const extremes = new Map();
    this.lines.forEach((line, at) =>
      line.forEach(([step], place) => {
        if (this.extremes[at][place].length) extremes.set(step, { ...extremes.get(step), [at]: this.extremes[at][place] });
      }),
    );
    this.show(points, switches, extremes);
  }

  colour(at) {
    return token(`line-${at}`);
  }

  // Runs are measured at different steps, so each gives its latest value up to the one pointed at.
  showReading() {
    const step = this.plot?.cursor.idx == null ? null : this.data[0][this.chosenIndex()];
    this.reading.textContent = step == null ? "" : `step ${formatStep(step)}`;
    this.lines.forEach((line, at) => {
      const latest = line.findLast(([measured]) => measured <= (step ?? Infinity));
      const hasEnded = step > line.at(-1)?.[0];
      this.values[at].textContent = formatValue(hasEnded ? null : latest?.[1], this.description.format);
    });
  }

  stepRange() {
    return [0, this.totalSteps];
  }

  options() {
    const lines = this.lines.map((line, at) => {
      const colour = () => this.colour(at);
      const dash = LINE_DASHES[at % LINE_DASHES.length].map((length) => length * devicePixelRatio);
      return { stroke: colour, width: 1.75, dash, spanGaps: true, points: { show: line.length <= 12, size: 5, fill: colour } };
    });
    return { ...super.options(), series: [{}, ...lines] };
  }
}

function drawOverlaidCharts() {
  const source = document.getElementById("overlaid-data");
  if (!source) return;
  const data = JSON.parse(source.textContent);
  const charts = data.charts.map((description) => new OverlaidChart(description, data));
  document.getElementById("overlaid-charts").append(...charts.map((chart) => chart.card));
  for (const chart of charts) chart.draw(data.switches);
}

drawOverlaidCharts();
