// Gives a program `tools` and `console`, and the engine its way in, `__toolbay`.
(() => {
  const MOST_LOGGED = 8000;
  const waiting = new Map();
  // The error of each promise that failed, and that the program has not looked at.
  const unheard = new Map();
  let asked = [];
  let nextId = 0;
  let logged = "";
  let outcome;

  // An integer past 2^53 is a BigInt here. JSON carries it as a marked text, so that its digits are kept.
  const MARK = "\u0000integer ";
  const isLong = (text) => /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));

  function parse(json) {
    if (!/\d{16}/.test(json)) return JSON.parse(json);
    const marked = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
      isLong(token) ? JSON.stringify(MARK + token) : token,
    );
    return JSON.parse(marked, (_, value) =>
      typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
    );
  }

  // JSON.stringify alone would write {} or null for each of these.
  function plain(_, value) {
    if (typeof value === "bigint") return MARK + value;
    // It would write 2 ** 60 with zeros for its last digits.
    if (Number.isInteger(value) && !Number.isSafeInteger(value) && Math.abs(value) < 2 ** 64) return MARK + BigInt(value);
    if (value instanceof Promise) throw new TypeError("a value is still a promise; await it, or use Promise.all");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Error || (typeof value === "number" && !Number.isFinite(value))) return String(value);
    return value;
  }

  function argument(name, value) {
    if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`\`${name}\` is ${value}`);
    return plain(name, value);
  }

  const stringify = (value, replace = plain) => JSON.stringify(value, replace)?.replace(/"\\u0000integer (-?\d+)"/g, "$1");
  const show = (value) => (typeof value === "string" ? value : (stringify(value) ?? String(value))).toWellFormed();

  function call(name, input, wantsText) {
    const id = nextId++;
    asked.push([id, name, stringify(input ?? {}, argument)]);
    // Made now, so that its stack has the line of the call.
    const entry = { name, wantsText, error: new Error() };
    waiting.set(id, entry);
    return new Promise((resolve, reject) => Object.assign(entry, { resolve, reject }));
  }

  function take(id) {
    const entry = waiting.get(id);
    waiting.delete(id);
    return entry;
  }

  globalThis.tools = new Proxy({}, {
    get(_, name) {
      if (typeof name !== "string" || name === "then" || name === "toJSON") return undefined;
      return Object.assign((input) => call(name, input, false), { text: (input) => call(name, input, true) });
    },
  });

  // The engine has no locales or time zones, and these would ignore them without a word.
  function refuse(type, method, instead) {
    const value = () => {
      throw new TypeError(`${method} is not available, as there are no locales or time zones; use ${instead}`);
    };
    Object.defineProperty(type.prototype, method, { value });
  }
  for (const method of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) refuse(Date, method, "toISOString");
  for (const type of [Number, BigInt]) refuse(type, "toLocaleString", "toFixed or toString");
  refuse(String, "toLocaleUpperCase", "toUpperCase");
  refuse(String, "toLocaleLowerCase", "toLowerCase");

  // As a dictionary does: by letters, then by accents, then small letters first.
  Object.defineProperty(String.prototype, "localeCompare", {
    value(other, locale, options) {
      if (locale !== undefined || options !== undefined) throw new TypeError("localeCompare takes no locale or options here");
      const accented = (text) => text.normalize("NFD").toLowerCase();
      const [one, two] = [String(this), String(other)];
      for (const key of [(text) => accented(text).replace(/\p{M}/gu, ""), accented]) {
        if (key(one) !== key(two)) return key(one) < key(two) ? -1 : 1;
      }
      return one.normalize() === two.normalize() ? 0 : one > two ? -1 : 1;
    },
  });

  function log(...values) {
    if (logged.length < MOST_LOGGED) logged += values.map(show).join(" ") + "\n";
  }
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  function logs() {
    const cut = logged.length >= MOST_LOGGED ? "\n[The rest of the log is left out.]" : "";
    return logged ? `\nIt logged:\n${logged.slice(0, MOST_LOGGED).trimEnd().toWellFormed()}${cut}` : "";
  }

  const bridge = {
    run(main) {
      const called = main().then((value) => (typeof value === "function" ? value() : value));
      called.then((value) => (outcome = { value }), (error) => (outcome = { error }));
    },
    takeCalls() {
      const taken = asked;
      asked = [];
      return taken;
    },
    resolve(id, text, structured) {
      const { resolve, wantsText } = take(id);
      if (wantsText) resolve(text);
      else if (structured !== undefined) resolve(parse(structured));
      else if (isLong(text) && String(BigInt(text)) === text) resolve(BigInt(text));
      else resolve(Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text);
    },
    reject(id, text) {
      const entry = take(id);
      entry.error.message = `tools.${entry.name} failed: ${text}`;
      entry.reject(entry.error);
    },
    noteRejection(promise, error, isHandled) {
      if (isHandled) unheard.delete(promise);
      else unheard.set(promise, error);
    },
    // Undefined until the program has returned. It throws what the program threw.
    answer() {
      if (outcome && "error" in outcome) throw outcome.error;
      if (!outcome || waiting.size > 0) return undefined;
      for (const error of unheard.values()) throw error;
      if (outcome.value === undefined && nextId === 0 && !logged) {
        throw new Error("the program called no tool and returned nothing; if it only defines a function, end it with `return await NAME()`");
      }
      return outcome.value === undefined ? `The program returned nothing.${logs()}` : show(outcome.value);
    },
    describe: (thrown, place) => (thrown instanceof Error ? String(thrown) : `It threw ${show(thrown)}`) + place + logs(),
  };
  Object.defineProperty(globalThis, "__toolbay", { value: Object.freeze(bridge) });
})();
