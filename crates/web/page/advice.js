// Advice in the page's own terms: what a text seems to be, and the controls that stand for the command line's options.

/** The first that fits counts. @type {[RegExp, string, string | undefined, string][]} */
const SIGNS = [
  [/^define .*@/m, "llvm", undefined, "LLVM IR"],
  [/^\s*=>\s*$/m, "rules", undefined, "a rewrite rule"],
  [/^#include\s*<(uv\.h|event2?[./])/m, "async", "c", "an event loop in C"],
  [/^#include\s*["<]quod\.h/m, "prob", "c", "a usage profile in C"],
  [
    /^#include\b|^(static |const |unsigned )*(void|int|long|char|size_t|unsigned)\b[\s*]+\w+\s*\(/m,
    "",
    "c",
    "C",
  ],
  [/\bquod::/, "prob", "rust", "a usage profile in Rust"],
  [/\bfn\s+\w+\s*[(<]/, "", "rust", "Rust"],
  [/^\s*import quod\.random\b/m, "prob", "scala", "a probabilistic program in Scala"],
  [/^\s*import quod\.tasks\b/m, "async", "scala", "an asynchronous program in Scala"],
  [/\b(object|def)\s+\w+/, "", "scala", "Scala"],
];

/** Other settings that suit a text, and what it seems to be. @param {string} text @param {Settings} settings */
export function betterSettings(text, settings) {
  const sign = SIGNS.find(([pattern]) => pattern.test(text));
  if (!sign) return undefined;
  const [, needed, language = settings.language, what] = sign;
  const analysis = needed || (["rules", "llvm"].includes(settings.analysis) ? "bounds" : settings.analysis);
  const differs = analysis !== settings.analysis || language !== settings.language;
  return differs ? { what, settings: { ...settings, analysis, language } } : undefined;
}

/** @param {string} text @param {string} analysis */
export function withoutOptions(text, analysis) {
  /** @type {Record<string, string | undefined>} */
  const controls = {
    "--assume termination": "“assume termination”",
    "--assume shared-lazy-vals": "“shared lazy vals”",
    "--check": "“Check”",
    "--entry": analysis === "prob" ? "“Entry”" : undefined,
    "--range": "“Ranges”",
    "--len": "“Lengths”",
    "--unroll": "“Unroll”",
    "--timeout": "`quod serve --timeout`",
    "--memory": "`quod serve --memory`",
  };
  const option = /(?<=\s)--(?:(?:assume|format|scheduler) [a-z-]+|[a-z][a-z-]{2,})(?=$|[\s,;.)])/g;
  return text.replace(option, (found) => controls[found] ?? `the command line's ${found}`);
}
