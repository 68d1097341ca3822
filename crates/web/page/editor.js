// The Ace editor, with colours for our languages, verdicts in its margin, and lines to point at.

const SCALA_WORDS =
  "abstract case class def else extends false final for if implicit import lazy match new object override " +
  "package private return sealed this trait true type val var while with yield";

const RUST_WORDS =
  "as break const continue dyn else enum false fn for if impl in let loop match mod move mut pub ref return self " +
  "static struct trait true type unsafe use where while";
const C_WORDS =
  "break case char const continue default do double else enum extern float for goto if int long return short " +
  "signed sizeof static struct switch typedef union unsigned void while";

/** @param {string} words */
function syntaxWith(words) {
  return {
    start: [
      { token: "comment", regex: "//.*$" },
      { token: "comment", regex: "/\\*", next: "comment" },
      { token: "string", regex: '"(?:[^"\\\\]|\\\\.)*"' },
      { token: "keyword", regex: `\\b(?:${words.replaceAll(" ", "|")})\\b` },
      {
        token: "support.function",
        regex: "\\b(?:require|ensuring|assert|assume|holds|steps|alloc)\\b|@\\w+",
      },
      { token: "identifier", regex: "[A-Za-z_]\\w*" },
      { token: "constant.numeric", regex: "\\d[\\w.]*" },
      { token: "hole", regex: "\\?" },
    ],
    comment: [{ token: "comment", regex: "\\*/", next: "start" }, { defaultToken: "comment" }],
  };
}

const SYNTAX = {
  scala: syntaxWith(SCALA_WORDS),
  rust: syntaxWith(RUST_WORDS),
  c: syntaxWith(C_WORDS),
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
  mode.lineCommentStart = language === "llvm" ? ";" : "//";
  return mode;
}

/** These would fetch parts of Ace that the build does not have. */
const COMMANDS_NOT_SERVED =
  "find replace gotoline openCommandPallete showSettingsMenu goToNextError goToPreviousError".split(" ");

/** Tab indents, so the keyboard needs another way out: Escape, then Tab. @param {HTMLElement} element */
function letTabLeave(element) {
  let hasEscaped = false;
  const intercept = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Tab" && hasEscaped) event.stopPropagation();
    if (event.key !== "Shift") hasEscaped = event.key === "Escape";
  };
  element.addEventListener("keydown", intercept, { capture: true });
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
    // Left to guess, Ace would end every line with a lone CR once it has seen one, and quod would read one line.
    this.#ace.session.setNewLineMode("unix");
    for (const name of COMMANDS_NOT_SERVED) {
      /** @type {{removeCommand(name: string): void}} */ (
        /** @type {unknown} */ (this.#ace.commands)
      ).removeCommand(name);
    }
    element
      .querySelector("textarea")
      ?.setAttribute("aria-label", "The program. Escape, then Tab, leaves it.");
    letTabLeave(element);
    this.#ace.on("change", onEdit);
  }

  get text() {
    return this.#ace.getValue();
  }

  /** Shows another program from its top. Undo brings the old one back, if there was one. @param {string} text */
  open(text) {
    if (this.text === "") this.#ace.session.setValue(text);
    else this.#ace.setValue(text, -1);
    this.#ace.session.setScrollTop(0);
  }

  /** Changes the text, and keeps the user's place in it. @param {string} text */
  revise(text) {
    const { row, column } = this.#ace.getCursorPosition();
    this.#ace.setValue(text, -1);
    this.#ace.selection.moveCursorTo(row, column);
  }

  get selected() {
    return this.#ace.session.getTextRange(this.#ace.getSelectionRange());
  }

  set selected(text) {
    const end = this.#ace.session.replace(this.#ace.getSelectionRange(), text);
    this.#ace.navigateTo(end.row, end.column);
  }

  /** Selects a match, if there is one. @param {string} text @param {"here" | "next" | "previous"} where */
  find(text, where) {
    const options = {
      caseSensitive: true,
      wrap: true,
      skipCurrent: where !== "here",
      backwards: where === "previous",
    };
    this.#ace.find(text, options, false);
    return this.selected === text;
  }

  undo() {
    this.#ace.undo();
  }

  redo() {
    this.#ace.redo();
  }

  focus() {
    this.#ace.focus();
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
