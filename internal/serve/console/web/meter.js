import { svg } from "./dom.js";

const KEPT = 40;
const AVERAGED = 5;

/** Turns the readings of a counter into its rate, and a small chart of that. */
export class Meter {
  /** @type {{seconds: number, total: number}[]} */
  #readings = [];

  /** @param {number} total */
  read(total) {
    // A counter starts again when its subscription is replaced.
    if (total < (this.#readings.at(-1)?.total ?? 0)) this.#readings = [];
    this.#readings = [...this.#readings.slice(-KEPT), { seconds: performance.now() / 1000, total }];
    return this;
  }

  /** The mean of the last few seconds, or undefined until there are two readings. */
  get rate() {
    const last = this.#readings.length - 1;
    return last > 0 ? this.#between(Math.max(last - AVERAGED, 0), last) : undefined;
  }

  chart() {
    const rates = this.#readings.slice(1).map((_, i) => this.#between(i, i + 1));
    const peak = Math.max(...rates) || 1;
    const bars = rates.map((rate, i) => `M${3 * (KEPT - rates.length + i) + 1} 20v${(-19 * rate) / peak}`);
    return svg(
      "svg",
      { class: "chart", viewBox: `0 0 ${3 * KEPT} 21`, "aria-hidden": "true" },
      svg("path", { class: "floor", d: `M0 20.5h${3 * KEPT}` }),
      svg("path", { d: bars.join("") }),
    );
  }

  /**
   * @param {number} first
   * @param {number} last
   */
  #between(first, last) {
    const [a, b] = [this.#readings[first], this.#readings[last]];
    return (b.total - a.total) / (b.seconds - a.seconds);
  }
}

/** Returns a function that gives the same Meter for the same name. */
export function meters() {
  /** @type {Map<string, Meter>} */
  const all = new Map();
  return (/** @type {string} */ name) => {
    const meter = all.get(name) ?? new Meter();
    all.set(name, meter);
    return meter;
  };
}
