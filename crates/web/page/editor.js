// The Ace editor, with colours for our languages, verdicts in its margin, and lines to point at.

const SCALA_WORDS =
  "abstract case class def else extends false final for if implicit import lazy match new object override " +
  "package private return sealed this trait true type val var while with yield";

const SYNTAX = {
  scala: {
    start: [
      { token: "comment", regex: "//.*$" },
      { token: "comment", regex: "/\\*", next: "comment" },
      { token: "string", regex: '"(?:[^"\\\\]|\\\\.)*"' },
      { token: "keyword", regex: `\\b(?:${SCALA_WORDS.replaceAll(" ", "|")})\\b` },
      {
        token: "support.function",
        regex: "\\b(?:require|ensuring|assert|assume|holds|steps|alloc)\\b|@\\w+",
      },
      { token: "identifier", regex: "[A-Za-z_]\\w*" },
      { token: "constant.numeric", regex: "\\d[\\w.]*" },
      { token: "hole", regex: "\\?" },
    ],
    comment: [{ token: "comment", regex: "\\*/", next: "start" }, { defaultToken: "comment" }],
  },
  llvm: {
    start: [
      { token: "comment", regex: ";.*$" },
      { token: "support.function", regex: "^\\s*Name:.*$|Pre:|=>" },
      { token: "variable", regex: "[%@][\\w.]+" },
      { token: "identifier", regex: "[A-Z]\\w*" },
      { token: "keyword", regex: "[a-z]\\w*" },
      { token: "constant.numeric", regex: "\\d[\\w.]*" },
    ],
  },
};

/** @param {keyof SYNTAX} language */
function editorMode(language) {
  const mode = new (ace.require("ace/mode/text").Mode)();
  mode.HighlightRules = class extends ace.require("ace/mode/text_highlight_rules").TextHighlightRules {
    $rules = structuredClone(SYNTAX[language]);
  };
  mode.lineCommentStart = language === "scala" ? "//" : ";";
  return mode;
}

export class Editor {
  /** @type {Map<number, Mark>} */
  #marks = new Map();
  /** @type {number[]} */
  #pointers = [];
  #ace;

  /** @param {HTMLElement} element @param {() => void} onEdit */
  constructor(element, onEdit) {
    this.#ace = ace.edit(element);
    this.#ace.setOptions({
      fontSize: 13,
      tabSize: 2,
      wrap: true,
      showPrintMargin: false,
      showFoldWidgets: false,
    });
    this.#ace.setOptions({ useWorker: false, highlightActiveLine: false, highlightGutterLine: false });
    // These would fetch parts of Ace that are not served. The browser's own search takes over.
    for (const name of ["find", "replace", "showSettingsMenu", "goToNextError", "goToPreviousError"]) {
      /** @type {{removeCommand(name: string): void}} */ (
        /** @type {unknown} */ (this.#ace.commands)
      ).removeCommand(name);
    }
    this.#ace.on("change", onEdit);
  }

  get text() {
    return this.#ace.getValue();
  }

  /** Undo brings the old text back. */
  set text(text) {
    this.#ace.setValue(text, -1);
  }

  /** @param {keyof SYNTAX} language */
  set language(language) {
    this.#ace.session.setMode(editorMode(language));
  }

  /** @param {Map<number, Mark>} marks */
  mark(marks) {
    const { session } = this.#ace;
    for (const [line, { kind }] of this.#marks) session.removeGutterDecoration(line - 1, `mark-${kind}`);
    for (const [line, { kind }] of marks) session.addGutterDecoration(line - 1, `mark-${kind}`);
    session.setAnnotations(
      [...marks].map(([line, { text }]) => ({ row: line - 1, column: 0, text, type: "info" })),
    );
    this.#marks = marks;
  }

  /** @param {number[]} lines */
  point(lines) {
    const { session } = this.#ace;
    const { Range } = ace.require("ace/range");
    for (const marker of this.#pointers) session.removeMarker(marker);
    const pointer = (/** @type {number} */ line) =>
      new Range(line - 1, 0, line - 1, Number.POSITIVE_INFINITY);
    this.#pointers = [...new Set(lines)].map((line) =>
      session.addMarker(pointer(line), "pointed", "fullLine", false),
    );
    if (lines.length > 0 && !this.#ace.isRowFullyVisible(lines[0] - 1)) {
      this.#ace.scrollToLine(lines[0] - 1, true, false, () => {});
    }
  }
}
