// Turns values and errors into plain data. It calls no getter and no iterator of theirs, since
// looking at a value must not change it.
import { inspect, types } from "node:util";

// Taken now, before the code under test can replace them.
const { getOwnPropertyDescriptors, getPrototypeOf, is } = Object;
const [{ ownKeys }, { isArray }] = [Reflect, Array];
const unbound = (method) => Function.prototype.call.bind(method);
const [entries, members] = [unbound(Map.prototype.entries), unbound(Set.prototype.values)];
const dateText = unbound(Date.prototype.toISOString);
const BUILT_IN = new Map(
  [Error, AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError]
    .map((kind) => [kind.prototype, kind.name]),
);
const OPAQUE = ["opaque", ""];
const MODULE_IS_LACKING = /(MODULE|EXPORT)_NOT_FOUND|PATH_NOT_EXPORTED|UNSUPPORTED_DIR_IMPORT/;
const NAME_IS_LACKING = /is not (a function|a constructor|defined)/;

// The name that stack traces give to the examples' own code.
export const EXAMPLE = "devfarm-example";

export function describeValue(value) {
  return {
    data: tried(() => encoded(value), OPAQUE),
    shown: tried(() => inspect(value, { breakLength: 80 }), "(cannot be shown)"),
  };
}

export function describeError(error) {
  const ancestry = tried(() => ancestryOf(error), []);
  const others = ancestry.filter((each) => !BUILT_IN.has(each)).map(className);
  const builtIn = BUILT_IN.get(ancestry.find((each) => BUILT_IN.has(each))) ?? "";
  const [name, message, code, stack] = ["name", "message", "code", "stack"].map((key) =>
    tried(() => String(error[key]), ""),
  );
  const isOwn = /^ +at .*/m.exec(stack)?.[0].includes(EXAMPLE) && NAME_IS_LACKING.test(message);
  const value = describeValue(error);
  return {
    ...value,
    error: {
      builtIn,
      others: builtIn ? [...others, name] : others,
      shown: builtIn ? `${className(ancestry[0])}: ${message.split("\n")[0]}` : value.shown,
      lacking: Boolean(isOwn) || MODULE_IS_LACKING.test(code),
    },
  };
}

function encoded(value) {
  if (value === null || typeof value === "boolean" || typeof value === "string") return value;
  if (value === undefined) return ["undefined", ""];
  if (typeof value === "number") return ["number", is(value, -0) ? "-0" : `${value}`];
  if (typeof value === "bigint") return ["bigint", value.toString(16)];
  if (typeof value !== "object") return OPAQUE;
  if (types.isDate(value)) return ["date", tried(() => dateText(value), "")];
  if (types.isSet(value)) return ["set", [...members(value)].map(encoded)];
  if (types.isMap(value)) return ["map", [...entries(value)].map((pair) => pair.map(encoded)), ""];
  const described = getOwnPropertyDescriptors(value);
  const keys = ownKeys(described).filter((key) => described[key].enumerable);
  const at = (key) => ("value" in described[key] ? encoded(described[key].value) : OPAQUE);
  if (isArray(value)) {
    const isDense = keys.length === value.length && keys.every((key, index) => key === `${index}`);
    return isDense ? ["array", keys.map(at)] : OPAQUE;
  }
  const prototype = getPrototypeOf(value);
  const pairs = keys.map((key) => [encoded(key), at(key)]);
  return ["object", pairs, prototype ? className(prototype) : "Object"];
}

function ancestryOf(value) {
  const prototype = getPrototypeOf(value);
  return prototype ? [prototype, ...ancestryOf(prototype)] : [];
}

function className(prototype) {
  return tried(() => String(getOwnPropertyDescriptors(prototype).constructor.value.name), "");
}

function tried(action, otherwise) {
  try {
    return action();
  } catch {
    return otherwise;
  }
}
