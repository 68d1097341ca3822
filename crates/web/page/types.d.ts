// What the pages read: `src/view.rs`, `src/runs.rs`, and the fields of each analysis that have a picture.

type Verdict = "proved" | "refuted" | "unknown" | "measured";

interface Finding extends Partial<Chance> {
  file: string;
  line: number;
  name: string;
  property: string;
  verdict: Verdict;
  summary: string;
  details: string[];
  assumptions: string[];
  /** The text output only counts it, as it does a constant bound that nobody stated. */
  folded: boolean;
  reason?: string;
  warnings?: string[];
  holes?: string[];
  fillings?: object[];
  order?: string;
  measured?: { series: CostPoint[]; costliest: string; axis?: string };
  sides?: { source: Excerpt; target: Excerpt };
  counterexample?: { inputs?: Binding[]; source?: Binding[]; target?: Binding[] };
  trace?: Turn[];
  loop?: Turn[];
  failure?: string | { line: number; kind: string };
  failures?: (Chance & { file: string; line: number; cause: string; example?: { call: string } })[];
  within_bound?: Chance;
  paving?: Paving;
  replay?: Replay;
  call?: string;
  cost?: Record<string, string>;
  variables?: number;
  rows?: number;
}

interface CostPoint {
  size: number;
  cost: number;
  bound: number;
}

interface Excerpt {
  file: string;
  first: number;
  last: number;
}

interface Binding {
  name: string;
  type: string;
  value: string;
}

interface Turn {
  task: string;
  buffer: string;
  line: number;
  cause?: string | null;
  resumed: boolean;
  returned: boolean;
  lines: number[];
  actions: { line: number; action: string; what: string; global?: string; value?: string }[];
  pending: { task: string; count: number }[];
}

/** A net's run. Its last `loop` steps repeat, and `after` has the tokens on each place that a step touches. */
interface Replay {
  start: [string, string][];
  steps: { label: string; rules: string[]; lines: number[]; after: [string, string][] }[];
  loop: number;
}

interface Timeline {
  steps: { label: string; lane: string; fails: boolean }[];
  /** The number of steps, if there is no loop. */
  loopStart: number;
  /** Whether the last step leads to the loop's first. */
  goesRound: boolean;
  position(index: number): string;
  /** `laps` counts the rounds of the loop before this one. */
  describe(index: number, laps: number): HTMLElement[];
  point(index: number): void;
}

interface Chance {
  estimate: number;
  low: number;
  high: number;
  exact?: string;
}

interface Paving {
  inputs: { name: string; low: number; high: number; cells: number }[];
  levels: number;
  planes: { x: number; y: number; failure: string; grey: string }[];
}

interface InputError {
  file: string | null;
  line: number | null;
  message: string;
  text: string;
}

/** What a picture may ask of the page that it is on. */
interface Host {
  /** The findings already drawn, by their JSON. They are used again, so a picture keeps its state as more arrive. */
  drawn?: Map<string, HTMLElement>;
  lines(file: string): string[];
  /** Marks lines of the program, and with `reveal` scrolls to them. */
  point(file: string, lines: number[], reveal: boolean): void;
}

interface Mark {
  kind: Verdict | "error";
  text: string;
}

interface Answer {
  file: string;
  findings: Finding[];
  errors: InputError[];
  imported: string | null;
  entries: string[];
  entry: string | null;
  cut_short: boolean;
}

interface RunEvent {
  planned?: number;
  status?: string;
  found?: Finding;
  done?: Answer;
}

interface Settings {
  /** Empty once the text is edited. */
  example: string;
  analysis: string;
  language: string;
  termination: boolean;
  shared: boolean;
  check: string;
  entry: string;
  unroll: string;
  ranges: string;
  lengths: string;
}

interface Example {
  command: string;
  name: string;
  analysis: string;
  language: string;
  text: string;
}
