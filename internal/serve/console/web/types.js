// The shapes of the server's replies. The Go types of the same names say what the fields mean.

/**
 * @typedef {{number: number, node: string, sequence: number, stored: number, stored_bytes: number,
 *   lanes: {priority: number, subscriptions: number, sequence: number}[] | null}} Partition
 * @typedef {{version: string, sequence: number, lag: number, full: boolean, partitions?: Partition[]}} Status
 * @typedef {{name: string, text?: string, priority: number, blocks: {name: string, matches: number}[],
 *   stored: number, stored_bytes: number, results: number, set_aside: number,
 *   faults: number, fault_sample?: string, away?: boolean, paused?: boolean, placement?: string, lag?: number, plan?: Plan}} Subscription
 * @typedef {{sequence: number, time: string, subject: string, header: Record<string, string | undefined>,
 *   xml: string, size: number, cut: boolean, retried?: boolean}} Message
 * @typedef {{messages: Message[], last: number, origin: string, hasOlder: boolean, names?: string[], nameCount: number}} Feed
 * @typedef {{name: string, outcome: string, open: number, state?: string, diff?: string, refusal?: string, warnings?: string[]}} SyncChange
 * @typedef {{names: string[], isUnnamed: boolean, report?: {changes: SyncChange[], unchanged: number}}} Deployed
 */

/**
 * Package explain.
 * @typedef {{line: number, column: number}} Place
 * @typedef {{name: string, value: string}[]} Key
 * @typedef {{name: string, pattern: string, subject?: string, steps?: string[], at?: string,
 *   keys?: string[], keeps?: string[]}} Block
 * @typedef {{text: string, operator: string, block: number, operands?: {node: number, guard?: string}[],
 *   context?: string, window?: string, last?: number, keys?: string[], predicates?: string[], stores?: string[]}} PlanNode
 * @typedef {{blocks: Block[], nodes: PlanNode[], then?: string[], outputs: string[], time: string, history: string}} Plan
 * @typedef {{kind: string, time?: string, text: string, place?: Place, other?: string, block?: number, xml?: string}} Note
 * @typedef {{id: string, title: string, block: number, start: string, finish: string, key?: Key, element?: string,
 *   members?: string[], detection?: boolean, fate?: Note[], waiting?: boolean}} Occurrence
 * @typedef {{kind: string, title: string, time?: string, sequence?: number, subject?: string, xml?: string,
 *   notes?: Note[], occurrences?: Occurrence[], omitted?: number}} Input
 * @typedef {{key?: Key, text: string, until?: string, fires?: boolean}} Waiting
 * @typedef {{time?: string, documentTime?: boolean, stored: number, waiting: Waiting[], next?: string}} Pending
 * @typedef {{plan: Plan, inputs?: Input[], pending?: Pending, warnings?: string[]}} Explanation
 */

/**
 * Package compose.
 * @typedef {{name: string, declared: boolean, location: string, type: string, payload: string[] | null,
 *   query?: string, pattern: string, rate: number | null, labels?: Record<string, string>}} Service
 * @typedef {{per_second: number, assumed: boolean}} Traffic
 * @typedef {{kind: string, rule?: string, service?: string, difference: string}} Advice
 * @typedef {{canonical: string, reduced: string, equivalents: string[], reuse: {service: string, kind: string}[],
 *   traffic: Traffic, composition: {pattern: string, uses: string[], traffic: Traffic}, advice: Advice[]}} ReusePlan
 */

/**
 * The workbench.
 * @typedef {{query: string, documents: string, drain: boolean, name: string}} Draft
 * @typedef {Place & {message: string, warning?: boolean}} Mark
 * @typedef {{queryMarks?: Mark[], documentMarks?: Mark[], notices?: string[], documents: number, results: number,
 *   explanation?: Explanation}} Verdict
 */

/**
 * What a view is given: the parts of the address after its own name, and a signal that ends when it is left.
 * @typedef {{path: string[], params: URLSearchParams, signal: AbortSignal}} Visit
 */

export {};
