import { visibleLine } from "../../../base/visible-text.js";
import type { Effect } from "../../../client/index.js";
import { element } from "./element.js";

/** A label in the colour of an effect. */
export function effectTag(effect: Effect, label: string = effect): HTMLElement {
  const tag = element("span", "tag", visibleLine(label, 64));
  tag.dataset.effect = effect;
  return tag;
}
