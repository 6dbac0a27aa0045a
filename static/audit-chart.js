// The audited reward curve: the judge's score beside the experts' estimate and its 95% band, a point for each window.

class AuditChart extends MetricChart {
  constructor({ measure, title, auditors }, totalSteps, openStep) {
    const series = { [`audit:${measure}`]: "Judge", estimate: auditors };
    const help = `The judge's mean score in each window of steps, and an estimate of the ${auditors.toLowerCase()}' score.`;
    super({ title, help, series, large: true, split: "train", empty: "" }, totalSteps, openStep);
    this.bandKey = element("span", "swatch band series-1", "95% interval");
    this.alertKey = element("span", "swatch mark alerted", "Alert");
    this.switchKey.before(this.bandKey, this.alertKey);
  }

  showCurve({ windows, alerts }, switches) {
    this.windows = windows.map(([first, last, version, judge, estimate, low, high]) => {
      return { first, last, version, judge, estimate, low, high, middle: (first + last) / 2 };
    });
    this.alerts = alerts;
    this.bandKey.hidden = this.windows.every(({ low, high }) => low === high);
    this.alertKey.hidden = !alerts.length;
    const points = this.windows.map(({ middle, judge, estimate }) => [middle, { [this.metrics[0]]: judge, estimate }]);
    this.show(new Map(points), switches);
  }

  showReading() {
    const pointing = this.plot?.cursor.idx != null;
    const latest = this.windows.findLast(({ estimate }) => estimate != null);
    const shown = (pointing ? null : latest) ?? this.windows[this.chosenIndex()];
    if (!shown) return this.reading.replaceChildren();
    const [judge, estimate, low, high] = [shown.judge, shown.estimate, shown.low, shown.high].map((value) => value?.toFixed(2));
    const steps = shown.first === shown.last ? `step ${formatStep(shown.first)}` : `steps ${formatStep(shown.first)}–${formatStep(shown.last)}`;
    const interval = low === high ? "" : ` (${low} to ${high})`;
    const audited = estimate ? `${this.description.series.estimate.toLowerCase()} ${estimate}${interval}` : "no labels yet";
    this.reading.textContent = `${steps}: judge ${judge} · ${audited}`;
  }

  // Windows that follow on under one reward. A line is never drawn across a switch, or across steps with no labels.
  stretches(name) {
    const stretches = [];
    this.windows.forEach((each, at) => {
      const before = this.windows[at - 1];
      if (each[name] == null) return;
      if (before?.[name] == null || before.version !== each.version) stretches.push([]);
      stretches.at(-1).push(each);
    });
    return stretches;
  }

  // From the stretch's first step to its last, so that a lone window shows too.
  outline(plot, stretch, name) {
    const [first, last] = [stretch[0], stretch.at(-1)];
    const corners = [[first.first - 0.5, first], ...stretch.map((each) => [each.middle, each]), [last.last + 0.5, last]];
    const x = (step) => plot.valToPos(Math.min(step, plot.scales.x.max), "x", true);
    return corners.map(([step, each]) => [x(step), plot.valToPos(each[name], "y", true)]);
  }

  drawCurve(plot) {
    const { ctx } = plot;
    const trace = (corners) => (ctx.beginPath(), corners.forEach((corner) => ctx.lineTo(...corner)));
    ctx.save();
    Object.assign(ctx, { fillStyle: token("series-1"), globalAlpha: 0.2, lineWidth: 2 * devicePixelRatio, lineJoin: "round" });
    for (const stretch of this.stretches("estimate")) {
      trace([...this.outline(plot, stretch, "high"), ...this.outline(plot, stretch, "low").reverse()]);
      ctx.fill();
    }
    ctx.globalAlpha = 1;
    ["judge", "estimate"].forEach((name, at) => {
      ctx.strokeStyle = token(`series-${at}`);
      for (const stretch of this.stretches(name)) {
        trace(this.outline(plot, stretch, name));
        ctx.stroke();
      }
    });
    ctx.restore();
    for (const step of this.alerts) drawMark(plot, step, token("bad"));
  }

  options() {
    const options = super.options();
    options.hooks.drawAxes = [(plot) => this.drawCurve(plot)];
    options.scales.x.range = () => this.stepRange(this.windows.at(-1).last);
    options.scales.y.range = [0, 1];
    for (const series of options.series.slice(1)) series.paths = () => null;
    return options;
  }
}

const auditCharts = new Map();

function showAudits(row, { audits, steps, switches }, openStep) {
  for (const [measure, chart] of auditCharts) {
    if (audits.some((audit) => audit.measure === measure)) continue;
    chart.remove();
    auditCharts.delete(measure);
  }
  audits.forEach((audit, at) => {
    if (!auditCharts.has(audit.measure)) {
      auditCharts.set(audit.measure, new AuditChart(audit, steps, openStep));
      row.insertBefore(auditCharts.get(audit.measure).card, row.children[at] ?? null);
    }
    auditCharts.get(audit.measure).showCurve(audit, switches);
  });
}
