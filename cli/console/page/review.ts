import { plainSpaces, visibleLine, visibleLines } from "../../../base/visible-text.js";
import type { ApprovalRequest } from "../../../client/index.js";
import { argumentJson, requestLines } from "../../../client/terminal/approval-lines.js";
import { isRecord } from "../../../protocol/value.js";
import { button, element, fill } from "./element.js";
import { preview } from "./preview.js";
import { counted } from "./shown-text.js";

const FIRST_CHARS = 8000;
/** Drawing more than this at once would stall the page. */
const STEP_CHARS = 500_000;
/** Arguments that are longer than their preview by this much hold something that the preview does not show. */
const NOTABLE_CHARS = 1000;
const PROSE_FILE = /\.(md|txt|rst|adoc|tex|po|srt)$/i;

/** A text that is drawn from its start, a part at a time. */
class Portion {
  readonly root = element("div");
  shown = 0;

  constructor(
    readonly text: string,
    private readonly draw: (text: string) => HTMLElement,
  ) {}

  get hidden(): number {
    return this.text.length - this.shown;
  }

  /** Draws up to `chars` more, and returns how many of them were not needed. */
  extend(chars: number): number {
    const added = Math.min(chars, this.hidden);
    if (added === 0 && this.root.firstChild) return chars;
    this.shown += added;
    if ((this.text.codePointAt(this.shown - 1) ?? 0) > 0xffff) this.shown++;
    const cut = this.hidden > 0 && element("p", "quiet", "… and more");
    fill(this.root, [this.draw(this.text.slice(0, this.shown)), cut]);
    return chars - added;
  }
}

const plain = (text: string): HTMLElement => element("pre", "preview", visibleLines(text).join("\n"));
const extendAll = (portions: Portion[], chars: number) => portions.reduce((left, each) => each.extend(left), chars);
const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

/** Long text gets a box of its own, where its lines can be read. The other arguments stay JSON, so that types show. */
function argumentPortions(args: unknown): { portions: Portion[]; nodes: HTMLElement[] } {
  const entries = isRecord(args) ? Object.entries(args) : [];
  const long = entries.filter(
    (entry): entry is [string, string] => typeof entry[1] === "string" && entry[1].length > NOTABLE_CHARS,
  );
  const rest = Object.fromEntries(entries.filter((entry) => !long.includes(entry as [string, string])));
  const first = new Portion(argumentJson(long.length > 0 ? rest : args), plain);
  const texts = long.map(([name, text]) => ({ name, portion: new Portion(text, plain) }));
  return {
    portions: [first, ...texts.map(({ portion }) => portion)],
    nodes: [
      first.root,
      ...texts.flatMap(({ name, portion }) => [element("code", "", visibleLine(name)), portion.root]),
    ],
  };
}

/** All that an approval asks about, with a count of what is out of view and a button that shows it. */
export function review(request: ApprovalRequest): HTMLElement {
  const { path, command } = isRecord(request.args) ? request.args : {};
  const isProse = typeof path === "string" && PROSE_FILE.test(path) && command === undefined;
  // The preview's lines come from the terminal's code, so that both agree on what counts as a diff.
  const drawPreview = (text: string) =>
    preview(requestLines({ ...request, preview: isProse ? plainSpaces(text) : text }).filter(({ exact }) => exact));
  const previewed = request.preview ? new Portion(request.preview, drawPreview) : undefined;
  const { portions, nodes } = argumentPortions(request.args);
  const args = element("div", "stack", ...nodes);
  const folded = previewed && element("details", "more", element("summary", "", "Arguments"), args);
  const notice = element("p", "caution out-of-view");
  previewed?.extend(FIRST_CHARS);
  extendAll(portions, FIRST_CHARS);

  // A tool may cut its own preview short, so arguments that are much longer than the preview count as unseen too.
  const beyondPreview = sum(portions.map(({ text }) => text.length)) - (previewed?.text.length ?? 0);
  const argumentsMatter = !previewed || beyondPreview > NOTABLE_CHARS;
  const showMore = (): void => {
    if (folded && argumentsMatter) folded.open = true;
    const left = previewed?.extend(STEP_CHARS) ?? STEP_CHARS;
    if (!folded || folded.open) extendAll(portions, left);
    count();
  };
  const count = (): void => {
    const inArguments =
      !folded || folded.open ? sum(portions.map(({ hidden }) => hidden)) : argumentsMatter ? beyondPreview : 0;
    const hidden = inArguments + (previewed?.hidden ?? 0);
    notice.hidden = hidden === 0;
    if (hidden === 0) return fill(notice, []);
    fill(notice, [
      element(
        "span",
        "",
        `${counted(hidden, "character")} of this request ${hidden === 1 ? "is" : "are"} out of view.`,
      ),
      button(hidden + FIRST_CHARS > STEP_CHARS ? "Show more" : "Show all", showMore, "small"),
    ]);
  };
  if (folded) folded.ontoggle = count;
  count();
  return element("div", "stack", previewed?.root, folded ?? args, notice);
}
