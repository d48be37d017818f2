// What a program sees. The worker calls this function once for each program, and drives the program with what it returns.
// A program can reach those functions too, and can replace built-ins, so the host trusts nothing that is reported here.
((options) => {
  "use strict";
  const { names, now: startedAt, forgiving, characters } = options;
  const { parse, stringify } = JSON;
  const resolvers = [];
  let answered = 0;
  let newCalls = "";
  let emitted = [];
  let bodyEnded = false;
  let failure = null;
  let now = Math.floor(startedAt);

  // Whatever could make two runs of one program differ is removed or fixed.

  for (const name of ["console", "WebAssembly", "Atomics", "SharedArrayBuffer", "WeakRef", "FinalizationRegistry", "Temporal"]) {
    delete globalThis[name];
  }
  const RealDate = Date;
  RealDate.now = () => now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(now).toString(),
    construct: (target, args, kind) => Reflect.construct(target, args.length ? args : [now], kind),
  });
  const formats = Intl.DateTimeFormat.prototype;
  const format = Object.getOwnPropertyDescriptor(formats, "format").get;
  const toParts = formats.formatToParts;
  Object.defineProperty(formats, "format", { get() { return (date = now) => format.call(this)(date); } });
  formats.formatToParts = function (date = now) { return toParts.call(this, date); };
  let seed = (Math.round(startedAt * 1000) % 2147483646) + 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

  // Tools and output

  function tool(name) {
    const quoted = stringify(name);
    return (args = {}) => new Promise((resolve) => {
      const text = stringify(stringify(args) ?? "null");
      newCalls += `${newCalls && ","}[${resolvers.length},${quoted},${text}]`;
      resolvers[resolvers.length] = resolve;
    });
  }

  const asText = (value) => (typeof value === "string" ? value : (stringify(value) ?? String(value)));
  globalThis.tools = Object.freeze(Object.setPrototypeOf(Object.fromEntries(names.map((name) => [name, tool(name)])), null));
  globalThis.image = () => {};
  globalThis.text = (value) => {
    if (forgiving && value instanceof Promise) {
      const place = emitted.push("") - 1;
      watch(value.then((settled) => { emitted[place] = asText(settled); }));
    } else if (forgiving || !bodyEnded) {
      emitted.push(asText(value));
    }
  };

  // Failures

  let lastThrow = null;
  function fail(thrown) {
    if (failure) return;
    try {
      const isError = thrown instanceof Error;
      const line = (isError && /program\.js:(\d+)/.exec(thrown.stack)?.[1]) || (lastThrow?.value === thrown && lastThrow?.line);
      failure = ["throw", isError ? `${thrown}` : `the program threw ${stringify(thrown)}`, Number(line || 0)];
    } catch {
      failure = ["throw", "the program threw a value that cannot be shown", 0];
    }
  }

  // Models' habits. Only a forgiving sandbox uses this part.

  let returned, lastValue, logged, loggedError;
  const timers = new Set();
  class Timer {}

  function watch(value) {
    if (value instanceof Promise) value.catch(fail);
  }

  const hooks = {
    watch,
    result(value) {
      if (value instanceof Promise) watch(value.then(hooks.result));
      else if (value !== undefined && !(value instanceof Timer)) lastValue = value;
    },
    thrown(line, value) {
      lastThrow = { line, value };
      return value;
    },
  };

  function log(...values) {
    if (values.some(isThrown)) return logError(...values);
    if (!values.length) return;
    const last = values.at(-1);
    const isData = typeof last === "string" ? /^\s*[[{]/.test(last) && isJson(last) : typeof last === "object";
    // A closing remark such as "Done" does not replace the data that was logged before it.
    if (isData || !logged?.isData) logged = { isData, value: isData ? last : values.map(String).join(" ") };
  }

  function isJson(text) {
    try {
      return parse(text) !== undefined;
    } catch {
      return false;
    }
  }

  // A logged error is reported only if the program then has no output.
  const isThrown = (value) => value instanceof Error || (lastThrow !== null && value === lastThrow.value);
  function logError(...values) {
    loggedError ??= values.find(isThrown) ?? new Error(values.filter((value) => typeof value === "string").join(" "));
  }

  function forgive() {
    const ignore = () => {};
    const known = { log, info: log, error: logError };
    globalThis.console = new Proxy(known, { get: (target, name) => target[name] ?? ignore });
    globalThis.setTimeout = (callback, delay, ...args) => {
      const timer = Object.assign(new Timer(), { due: now + Math.max(Math.floor(delay) || 0, 0), fire: () => callback(...args) });
      timers.add(timer);
      return timer;
    };
    globalThis.clearTimeout = (timer) => void timers.delete(timer);
    globalThis.setImmediate = (callback, ...args) => setTimeout(callback, 0, ...args);
    globalThis.queueMicrotask = (callback) => watch(Promise.resolve().then(callback));
    globalThis.module = { set exports(value) { if (typeof value === "function") hooks.result(value); } };
    for (const name of names) {
      if (!(name in globalThis)) globalThis[name] = tools[name];
    }
  }

  // Nothing really waits: the clock jumps to the timer that is due first.
  function fireTimer() {
    let first = null;
    for (const timer of timers) {
      if (!first || timer.due < first.due) first = timer;
    }
    timers.delete(first);
    now = first.due;
    attempt(first.fire, watch);
  }

  function attempt(action, takeResult) {
    try {
      takeResult(action());
    } catch (thrown) {
      fail(thrown);
    }
  }

  // The program has nothing left to do. True if it only defined a function, which has now been called.
  let calledEntryPoint = false;
  function callEntryPoint() {
    const main = returned ?? lastValue;
    if (calledEntryPoint || typeof main !== "function" || main.length || emitted.length || resolvers.length || logged) return false;
    calledEntryPoint = true;
    returned = lastValue = undefined;
    attempt(main, hooks.result);
    return true;
  }

  function chooseOutput() {
    const output = [returned, lastValue].find((value) => value !== undefined && typeof value !== "function");
    const isData = typeof output === "object" || typeof output === "string";
    if (output !== undefined && (isData || !logged?.isData)) attempt(() => output, text);
    else if (loggedError !== undefined && !logged?.isData) fail(loggedError);
    else if (logged) attempt(() => logged.value, text);
    else failure = ["no-output", "", 0];
  }

  // What the worker calls

  async function run(body) {
    try {
      returned = await body(hooks);
    } catch (thrown) {
      fail(thrown);
    }
    bodyEnded = true;
  }

  function start(body) {
    if (forgiving) forgive();
    run(body);
  }

  function resume(replies) {
    for (let place = 0; place < replies.length; place++) {
      let value = replies[place];
      try {
        value = parse(value);
      } catch {} // A reply that is not JSON arrives as its text.
      resolvers[answered](value);
      resolvers[answered++] = null;
    }
  }

  // The program's state as JSON, or "" if it has been made to go on and should be asked again.
  function state() {
    const calls = newCalls;
    newCalls = "";
    if (calls.length > characters) failure ??= ["arguments", "", 0];
    if (!failure && (forgiving || !bodyEnded)) {
      if (calls) return `["Waiting",[${calls}]]`;
      if (timers.size) return fireTimer(), "";
      if (!bodyEnded) failure = ["stuck", "", 0];
      else if (callEntryPoint()) return "";
      else if (!emitted.length) chooseOutput();
    }
    if (emitted.reduce((length, piece) => length + piece.length + 1, -1) > characters) [emitted, failure] = [[], ["output", "", 0]];
    const [fault, message, line] = failure ?? [null, "", 0];
    return `["Ended",${stringify(emitted.join("\n").toWellFormed())},${stringify(fault)},${stringify(message.slice(0, 2000).toWellFormed())},${line}]`;
  }

  return Object.freeze({ start, resume, state });
})
