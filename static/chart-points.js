// The points that a dashboard holds. The server keeps them to a few hundred, by widening what each stands for.

class ChartPoints {
  width = 1;
  values = new Map(); // By step, then metric.
  extremes = new Map();

  // What comes takes the place of everything past step `after`.
  take({ width, after, points, heldOut, lines }) {
    this.width = width;
    for (const held of [this.values, this.extremes]) {
      for (const step of held.keys()) if (step > after || !after) held.delete(step);
    }
    const add = (held, step, metrics) => held.set(step, Object.assign(held.get(step) ?? Object.create(null), metrics));
    for (const [step, metrics] of [...points, ...heldOut]) add(this.values, step, metrics);
    for (const [name, line] of Object.entries(lines)) {
      for (const [step, mean, ...extremes] of line) {
        add(this.values, step, { [name]: mean });
        if (extremes.length) add(this.extremes, step, { [name]: extremes });
      }
    }
  }
}

// The steps that all the charts are zoomed in on, with points as fine as those steps leave room for.
class Zoom {
  range = null;
  points = null;
  problem = "";
  #wanted = null;
  #isLoading = false;
  #isStale = false;

  constructor(url, draw) {
    Object.assign(this, { url, draw });
  }

  to(first, last) {
    this.#wanted = [Math.max(Math.floor(first), 0), Math.ceil(last)];
    this.#load();
  }

  out() {
    this.#wanted = this.range = this.points = null;
    this.problem = "";
    this.draw();
  }

  keepUpWith({ after }) {
    if (this.#wanted && (this.problem || after <= this.#wanted[1] + (this.points?.width ?? 0))) this.#load();
  }

  // One request at a time, however fast the steps come.
  async #load() {
    this.#isStale = true;
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (this.#isStale && this.#wanted) {
      this.#isStale = false;
      const range = this.#wanted;
      try {
        const response = await fetch(`${this.url}?first=${range[0]}&last=${range[1]}`);
        if (!response.ok) throw new Error(response.statusText);
        const points = new ChartPoints();
        points.take(await response.json());
        if (range === this.#wanted) Object.assign(this, { range, points, problem: "" });
      } catch {
        this.problem = "Those steps could not be loaded.";
      }
      this.draw();
    }
    this.#isLoading = false;
  }
}
