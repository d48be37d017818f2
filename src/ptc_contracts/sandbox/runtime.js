// What a program sees. This evaluates to the functions that the worker drives it with, which the program cannot reach.
(() => {
  "use strict";
  const { parse, stringify } = JSON;
  const { construct } = Reflect;
  const RealDate = Date;
  const waiting = [];
  let queue = "";
  let emitted = null;
  let ended = false;
  let error = null;

  // Timers, and whatever else could make two runs of one program differ.
  for (const name of ["console", "WebAssembly", "Atomics", "SharedArrayBuffer", "WeakRef", "FinalizationRegistry", "Temporal"]) {
    delete globalThis[name];
  }
  for (const name of ["setTimeout", "clearTimeout"]) {
    globalThis[name] = undefined;
  }

  function freeze(moment) {
    const now = Math.floor(moment);
    RealDate.now = () => now;
    globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
      apply: () => new RealDate(now).toString(),
      construct: (target, args, kind) => construct(target, args.length ? args : [now], kind),
    });
    const formats = Intl.DateTimeFormat.prototype;
    const format = Object.getOwnPropertyDescriptor(formats, "format").get;
    const toParts = formats.formatToParts;
    Object.defineProperty(formats, "format", { get() { return (date = now) => format.call(this)(date); } });
    formats.formatToParts = function (date = now) { return toParts.call(this, date); };
    let seed = (Math.round(moment * 1000) % 2147483646) + 1;
    Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  }

  function describe(thrown) {
    try {
      if (!(thrown instanceof Error)) return `the program threw ${stringify(thrown)}`;
      const line = /program\.js:(\d+)/.exec(thrown.stack);
      return `${thrown}${line ? ` (line ${line[1]})` : ""}`;
    } catch {
      return "the program threw a value that cannot be shown";
    }
  }

  const tool = (name) => (args = {}) => new Promise((resolve) => {
    const text = stringify(args) ?? "null";
    queue += `${queue && ","}[${waiting.length},${stringify(name)},${stringify(text)}]`;
    waiting[waiting.length] = resolve;
  });

  async function start(program, names, now) {
    freeze(now);
    globalThis.tools = Object.freeze(Object.setPrototypeOf(Object.fromEntries(parse(names).map((name) => [name, tool(name)])), null));
    globalThis.image = () => {};
    globalThis.text = (value) => {
      const piece = typeof value === "string" ? value : (stringify(value) ?? String(value));
      if (!ended) emitted = emitted === null ? piece : `${emitted}\n${piece}`;
    };
    try {
      await program();
    } catch (thrown) {
      error = describe(thrown);
    }
    ended = true;
  }

  let answered = 0;
  function resume(replies) {
    for (const reply of parse(replies)) {
      let value = reply;
      try {
        value = parse(reply);
      } catch {} // A reply that is not JSON arrives as its text.
      waiting[answered](value);
      waiting[answered++] = null;
    }
  }

  function report(limit) {
    const calls = queue;
    queue = "";
    if (calls && !ended) return `["Waiting",[${calls}]]`;
    if (!ended) error = "the program waits for a promise that nothing can settle";
    if (emitted?.length > limit) [emitted, error] = ["", `the program emitted more than the limit of ${limit} characters`];
    return `["End",${stringify((emitted ?? "").toWellFormed())},${stringify(error?.slice(0, 2000).toWellFormed() ?? null)}]`;
  }

  return [(program, names, now) => void start(program, names, now), resume, report];
})()
