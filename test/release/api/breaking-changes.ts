// Finds what a program written against one build's types would miss in another's.
// Assignability cannot tell: it overlooks a removed option and a method's narrowed parameter, and it rejects a new
// error code and any class with a private member. So the two builds' types are walked side by side.
// `readonly` on a property is not compared.
import { loadDeclarations, ts } from "./declarations.js";

const { SymbolFlags, TypeFlags } = ts;

/** Whether the user's program passes a value `in`, or gets it `out` of the library. `named` is for a bare type. */
type Flow = "in" | "out" | "named";
const REVERSED = { in: "out", out: "in", named: "named" } as const;

/** Each break between the packages at these two roots, as `entry.name.member: what happened`, shortest first. */
export function breakingChanges(releasedRoot: string, currentRoot: string): string[] {
  const { checker, exports, isForeign } = loadDeclarations(releasedRoot, currentRoot);
  const [released, current] = exports;
  const comparison = new Comparison(checker, isForeign);
  const all = [...released].flatMap(([name, before]) => {
    const after = current.get(name);
    const has = (symbol, meaning: number) => Boolean(symbol?.flags & meaning);
    const compare = (meaning: number, typeOf: (symbol) => unknown, flow: Flow) => {
      if (!has(before, meaning)) return [];
      return has(after, meaning) ? comparison.types(typeOf(before), typeOf(after), flow) : [": removed"];
    };
    const breaks = [
      ...compare(SymbolFlags.Value, checker.getTypeOfSymbol, "out"),
      ...compare(SymbolFlags.Type, checker.getDeclaredTypeOfSymbol, "named"),
    ];
    return [...new Set(breaks)].map((found) => name + found);
  });
  return all.sort((a, b) => a.length - b.length);
}

const isOptional = (symbol) => Boolean(symbol.flags & SymbolFlags.Optional);
const alternativesOf = (type): any[] => (type.isUnion() ? type.types : [type]);
const isStructure = (type) =>
  type.isIntersection() ? type.types.every(isStructure) : Boolean(type.flags & TypeFlags.Object);

/** Each method returns the breaks that it finds, as paths below the types that it was given. */
class Comparison {
  readonly #results = new Map<string, string[]>();

  constructor(
    private readonly checker,
    private readonly isForeign: (type) => boolean,
  ) {}

  types(before, after, flow: Flow): string[] {
    if (before === after) return [];
    const key = `${before.id} ${after.id} ${flow}`;
    if (!this.#results.has(key)) {
      // A type that refers to itself is compared once.
      this.#results.set(key, []);
      this.#results.set(key, this.#compare(before, after, flow));
    }
    return this.#results.get(key);
  }

  #compare(before, after, flow: Flow): string[] {
    const { checker } = this;
    if (before.isUnion() || after.isUnion()) return this.#unions(before, after, flow);
    if (isStructure(before) && isStructure(after)) return this.#structures(before, after, flow);
    // Each build has its own type parameters, so a generic type is compared by what it is made from.
    const shared = before.flags & after.flags;
    // `unknown extends Added ? unknown : …`, for a new type parameter that released programs leave at `unknown`.
    if (before.flags & TypeFlags.Unknown && after.flags & TypeFlags.Conditional) {
      const added = after.extendsType.baseType ?? after.extendsType;
      const declared = added.symbol?.declarations?.[0]?.default;
      const isUnknown = (node) => node?.getText() === "unknown";
      const { checkType, trueType } = after.root.node;
      // `defineTool` infers its own parameter, which stays `unknown` without an `output`.
      if (isUnknown(checkType) && isUnknown(trueType) && isUnknown(declared)) return [];
    }
    if (shared & TypeFlags.IndexedAccess) return this.types(before.objectType, after.objectType, flow);
    if (shared & TypeFlags.Conditional) return this.types(before.checkType, after.checkType, flow);
    if (shared & TypeFlags.TypeParameter) {
      const [was, is] = [before, after].map((type) => type.getConstraint() ?? checker.getUnknownType());
      return this.types(was, is, "named");
    }
    return this.#assignable(before, after, flow);
  }

  #assignable(before, after, flow: Flow): string[] {
    const { checker } = this;
    const holds =
      flow === "out" ? checker.isTypeAssignableTo(after, before) : checker.isTypeAssignableTo(before, after);
    return holds ? [] : [`: was ${checker.typeToString(before)}, is ${checker.typeToString(after)}`];
  }

  /** No alternative may go. A result may gain an error code or a variant, but not a new kind such as `undefined`. */
  #unions(before, after, flow: Flow): string[] {
    const [were, are] = [alternativesOf(before), alternativesOf(after)];
    const isEmpty = (type) => type.flags & (TypeFlags.Undefined | TypeFlags.Null);
    const lost = were.flatMap((was) => {
      if (are.includes(was) || (flow !== "in" && isEmpty(was))) return [];
      const attempts = are.map((is) => ({ is, breaks: this.types(was, is, flow) }));
      if (attempts.some(({ breaks }) => breaks.length === 0)) return [];
      const alike = attempts.filter(({ is }) => isStructure(was) && isStructure(is));
      const [nearest] = alike.sort((a, b) => a.breaks.length - b.breaks.length);
      return nearest?.breaks ?? [`: no longer has ${this.checker.typeToString(was)}`];
    });
    if (flow !== "out") return lost;
    const isKnownKind = (is) =>
      were.some((was) => {
        if (isStructure(is)) return isStructure(was);
        const hasVariants = is.isLiteral() || is.flags & TypeFlags.Instantiable;
        return (hasVariants && is.flags === was.flags) || this.checker.isTypeAssignableTo(is, was);
      });
    const gained = are.filter((is) => !isKnownKind(is));
    return [...lost, ...gained.map((is) => `: may now be ${this.checker.typeToString(is)}`)];
  }

  #structures(before, after, flow: Flow): string[] {
    const { checker } = this;
    if (before.target && before.target === after.target && before.objectFlags & ts.ObjectFlags.Reference) {
      // The same generic of the language or of a library, such as Promise or Array.
      const [were, are] = [before, after].map(checker.getTypeArguments);
      return were.flatMap((was, i) => this.types(was, are[i], flow));
    }
    if (checker.isArrayType(before) && checker.isArrayType(after)) {
      const [[was], [is]] = [before, after].map(checker.getTypeArguments);
      const isMutable = before.symbol.name === "Array";
      if (flow === "named" || isMutable === (flow === "in")) return this.types(was, is, flow);
      return [isMutable ? ": is now readonly" : ": no longer takes a readonly array"];
    }
    if (this.isForeign(before) || this.isForeign(after)) return this.#assignable(before, after, flow);
    // Only the library makes instances of its classes, even those that a program passes back to it.
    const ownFlow = (before.target ?? before).isClass() ? "out" : flow;
    return [
      ...this.#properties(before, after, ownFlow),
      ...this.#signatures(before.getCallSignatures(), after.getCallSignatures(), ownFlow),
      ...this.#signatures(before.getConstructSignatures(), after.getConstructSignatures(), ownFlow),
      ...checker.getIndexInfosOfType(before).flatMap(({ keyType, type }) => {
        const is = checker.getIndexInfoOfType(
          after,
          keyType.flags & TypeFlags.Number ? ts.IndexKind.Number : ts.IndexKind.String,
        );
        return is ? this.types(type, is.type, ownFlow) : [": no longer takes any key"];
      }),
    ];
  }

  #properties(before, after, flow: Flow): string[] {
    const [were, are] = [this.#publicProperties(before), this.#publicProperties(after)];
    const changed = [...were].flatMap(([name, was]) => {
      const is = are.get(name);
      if (!is) return [`.${name}: removed`];
      if (flow === "in" && isOptional(was) && !isOptional(is)) return [`.${name}: is now required`];
      const breaks = this.types(this.checker.getTypeOfSymbol(was), this.checker.getTypeOfSymbol(is), flow);
      return breaks.map((found) => `.${name}${found}`);
    });
    const demanded = [...are].filter(([name, is]) => flow === "in" && !were.has(name) && !isOptional(is));
    return [...changed, ...demanded.map(([name]) => `.${name}: is new and required`)];
  }

  #publicProperties(type): Map<string, any> {
    const isHidden = ({ name, valueDeclaration }) =>
      name.startsWith("#") ||
      (valueDeclaration &&
        ts.getCombinedModifierFlags(valueDeclaration) & ts.ModifierFlags.NonPublicAccessibilityModifier);
    const properties = this.checker.getPropertiesOfType(type).filter((property) => !isHidden(property));
    return new Map(properties.map((property) => [this.checker.symbolToString(property), property]));
  }

  /** Each released overload must have a successor. */
  #signatures(were: any[], are: any[], flow: Flow): string[] {
    return were.flatMap((was) => {
      const attempts = are.map((is) => this.#signature(was, is, flow));
      return attempts.sort((a, b) => a.length - b.length)[0] ?? [": can no longer be called"];
    });
  }

  #signature(before, after, flow: Flow): string[] {
    const { checker } = this;
    const isRequired = (parameter) =>
      !checker.isOptionalParameter(parameter.valueDeclaration) && !parameter.valueDeclaration.dotDotDotToken;
    const changed = before.parameters.flatMap((was, i) => {
      const is = after.parameters[i];
      if (!is) return [`(${was.name}): removed`];
      if (flow === "out" && !isRequired(was) && isRequired(is)) return [`(${was.name}): is now required`];
      const breaks = this.types(checker.getTypeOfSymbol(was), checker.getTypeOfSymbol(is), REVERSED[flow]);
      return breaks.map((found) => `(${was.name})${found}`);
    });
    // A user's callback may ignore a new parameter, but a user's call cannot supply one.
    const demanded = flow === "out" ? after.parameters.slice(before.parameters.length).filter(isRequired) : [];
    const result = before.getReturnType();
    const ignored = flow !== "in" && result.flags & TypeFlags.Void;
    return [
      ...changed,
      ...demanded.map(({ name }) => `(${name}): is new and required`),
      ...(ignored ? [] : this.types(result, after.getReturnType(), flow).map((found) => `()${found}`)),
    ];
  }
}
