// One metric chart: a card with a uPlot in it, built from the server's description.

const SERIES_COLOURS = 6;
const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function formatValue(value, format) {
  if (value == null) return "–";
  if (format === "percent") return `${Math.round(value * 100)}%`;
  const size = Math.abs(value);
  if (size < 1e-8) return "0";
  if (size < 1e-3) return value.toExponential(1).replace(".0e", "e");
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function drawMark(plot, step, colour, dashes = []) {
  const { ctx, bbox } = plot;
  if (step > plot.scales.x.max || step < plot.scales.x.min) return;
  const x = plot.valToPos(step, "x", true);
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour, lineWidth: 1.25 * devicePixelRatio });
  ctx.setLineDash(dashes.map((length) => length * devicePixelRatio));
  ctx.beginPath();
  ctx.moveTo(x, bbox.top);
  ctx.lineTo(x, bbox.top + bbox.height);
  ctx.stroke();
  ctx.restore();
}

const formatStep = (step) => step.toLocaleString("en");

// `extremes` holds the lowest value, its step, the highest and its step, for each of `points` that stands for several.
function drawExtremes(plot, points, colour) {
  if (!points.some(({ extremes }) => extremes)) return;
  const { ctx, bbox } = plot;
  const corner = ({ step, value, extremes }, at) => [
    plot.valToPos(extremes?.[at + 1] ?? step, "x", true),
    plot.valToPos(extremes?.[at] ?? value, "y", true),
  ];
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.beginPath();
  for (const point of points) ctx.lineTo(...corner(point, 2));
  for (const point of points.toReversed()) ctx.lineTo(...corner(point, 0));
  Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: devicePixelRatio, lineJoin: "round", globalAlpha: 0.14 });
  ctx.fill();
  ctx.globalAlpha = 0.5; // A spike is too thin for the fill to show it.
  ctx.stroke();
  ctx.restore();
}

class MetricChart {
  // `openStep` is null where a step has no rollouts to open.
  constructor(description, totalSteps, openStep) {
    this.description = description;
    this.metrics = Object.keys(description.series);
    this.totalSteps = totalSteps;
    this.data = [[]];
    this.switches = [];
    this.drawn = [];

    this.card = element("figure", "chart card");
    this.card.dataset.metric = this.metrics[0];
    this.reading = element("span", "reading");
    const caption = element("figcaption", "");
    caption.append(element("strong", "", description.title), this.reading);
    this.area = element("div", "plot");
    this.area.dataset.empty = description.empty;
    this.area.tabIndex = 0;
    this.area.setAttribute("role", openStep ? "button" : "img");
    const opens = openStep ? ", Enter opens its rollouts" : "";
    this.area.setAttribute("aria-label", `${description.title}: arrow keys choose a step${opens}`);
    this.card.append(caption, this.area, this.buildKey());

    const open = () => this.data[0].length && openStep?.(this.chosenStep(), description.split);
    this.area.addEventListener("click", ({ target }) => target.closest(".u-over") && open());
    this.area.addEventListener("keydown", (event) => (event.key === "Enter" ? open() : this.moveCursor(event)));
    new ResizeObserver(() => this.plot?.setSize(this.size())).observe(this.area);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot?.redraw());
  }

  buildKey() {
    const key = element("div", "key");
    const labels = Object.values(this.description.series);
    if (labels.length === 1) key.textContent = this.description.help;
    else key.append(...labels.map((label, at) => element("span", `swatch series-${at % SERIES_COLOURS}`, label)));
    this.switchKey = Object.assign(element("span", "swatch mark"), { hidden: true });
    key.append(this.switchKey);
    this.card.title = this.description.help;
    return key;
  }

  remove() {
    this.plot?.destroy();
    this.plot = null;
    this.card.remove();
  }

  // `points` maps each step to its metrics, and `extremes` to theirs where a point stands for several steps.
  // Each of `switches` is a reward's first step and its name.
  show(points, switches, extremes = new Map()) {
    this.switches = switches;
    const named = switches.map(([step, name]) => `${name} from step ${step}`);
    this.switchKey.textContent = named.length > 2 ? `${named.length} switches of reward` : named.join(", ");
    this.switchKey.title = named.join("\n");
    this.switchKey.hidden = !named.length || !this.description.large;
    const steps = [...points.keys()].filter((step) => this.metrics.some((name) => points.get(step)[name] != null));
    steps.sort((a, b) => a - b);
    this.data = [steps, ...this.metrics.map((name) => steps.map((step) => points.get(step)[name] ?? null))];
    this.drawn = this.metrics.map((name) =>
      steps.map((step) => ({ step, value: points.get(step)[name], extremes: extremes.get(step)?.[name] })),
    );
    this.card.dataset.points = steps.length;
    if (!steps.length) {
      this.plot?.destroy();
      this.plot = null;
    } else if (this.plot) {
      this.plot.setData(this.data);
    } else {
      this.plot = new uPlot(this.options(), this.data, this.area);
    }
    this.showReading();
  }

  size() {
    return { width: this.area.clientWidth, height: this.area.clientHeight };
  }

  chosenIndex() {
    return Math.min(this.plot?.cursor.idx ?? Infinity, this.data[0].length - 1);
  }

  chosenStep() {
    return Math.ceil(this.data[0][this.chosenIndex()]);
  }

  colour(at) {
    return token(`series-${at % SERIES_COLOURS}`);
  }

  showReading() {
    const index = this.chosenIndex();
    if (index < 0) return this.reading.replaceChildren();
    const pointing = this.plot.cursor.idx != null;
    const { format, series_read: count } = this.description;
    const values = this.data.slice(1, pointing ? undefined : 1 + count).map((row) => formatValue(row[index], format));
    this.reading.textContent = (pointing ? `step ${formatStep(this.data[0][index])}: ` : "") + values.join(" · ");
  }

  moveCursor(event) {
    const change = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!change || !this.plot) return;
    const step = this.data[0][Math.max(0, Math.min(this.chosenIndex() + change, this.data[0].length - 1))];
    this.plot.setCursor({ left: this.plot.valToPos(step, "x"), top: 10 });
    event.preventDefault();
  }

  // A short run shows its whole length; a long one grows, so that its first steps are not a sliver.
  stepRange(last) {
    return [0, Math.min(this.totalSteps, Math.max(50, last * 1.1))];
  }

  options() {
    const { format } = this.description;
    const axis = { stroke: () => token("muted"), font: `11px ${token("font")}`, ticks: { show: false }, gap: 4 };
    const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));
    return {
      ...this.size(),
      padding: [8, this.totalSteps >= 1000 ? 24 : 10, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      hooks: {
        setCursor: [() => this.plot && this.showReading()],
        drawAxes: [
          (plot) => this.drawn.forEach((line, at) => drawExtremes(plot, line.filter(({ value }) => value != null), this.colour(at))),
        ],
        // Between the old reward's last step and the new one's first.
        draw: [(plot) => this.switches.forEach(([step]) => drawMark(plot, step - 0.5, token("muted"), [4, 3]))],
      },
      scales: {
        x: { time: false, range: (_, __, last) => this.stepRange(last) },
        y: {
          range: (_, low, high) => {
            if (format === "percent") return [0, 1];
            for (const { extremes } of this.drawn.flat()) {
              if (extremes) [low, high] = [Math.min(low, extremes[0]), Math.max(high, extremes[2])];
            }
            const [bottom, top] = [low < -1e-8 ? low : 0, high > 1e-8 ? high : 0];
            return bottom === top ? [0, 1] : [bottom * 1.05, top * 1.05];
          },
        },
      },
      axes: [
        { ...axis, size: 22, grid: { show: false }, incrs: wholeSteps, space: 60 },
        {
          ...axis,
          size: 44,
          space: 26,
          grid: { stroke: () => token("line"), width: 1 },
          values: (_, ticks) => ticks.map((tick) => formatValue(tick, format)),
        },
      ],
      series: [
        {},
        ...this.metrics.map((_, at) => {
          const colour = () => this.colour(at);
          const points = { show: () => this.data[0].length <= 12, size: 5, fill: colour };
          return { stroke: colour, width: at ? 1.25 : 2, spanGaps: true, points };
        }),
      ],
    };
  }
}
