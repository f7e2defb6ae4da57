// The queue of exports, which the server keeps, and what came of each.

import { call, downloadAddress, serially } from "./api.js";
import { counted, make } from "./dom.js";
import { editOf } from "./edits.js";
import { complain, notify, showProgress } from "./messages.js";
import { remembered } from "./state.js";

const VERBS = { saved: "Saved", downloaded: "Downloaded", unchanged: "Already up to date:" };
const POLL_MS = 150;

/** The keys of the exports that this tab started, and has no report of yet. */
const own = new Set(remembered("exports", () => [...own]));
const inOrder = serially();
/** The key and the progress of each export that has not ended. The first is running. */
let pending = [];
let following = false;
/** What closes each progress box: one for the running export, and one for all that wait. */
const boxes = new Map();

/** The server goes on with an export when the page closes. */
export function startExport(request) {
  inOrder(async () => own.add(await call("POST", "exports", request))).then(followExports, complain);
}

/** Show the queue until it is empty. A report that its own tab does not come for is told here too. */
export async function followExports() {
  if (following) return;
  following = true;
  do {
    const news = await call("POST", "exports/collect", { own: [...own], abandoned: !document.hidden }).catch(() => null);
    pending = news?.pending ?? [];
    showQueue();
    for (const [key, report] of Object.entries(news?.reports ?? {})) {
      own.delete(key);
      tell(report);
    }
    if (pending.length) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  } while (pending.length);
  following = false;
}

function showQueue() {
  const cancel = (some) => some.toReversed().forEach(([key]) => inOrder(() => call("DELETE", `exports/${key}`)).catch(complain));
  const [running, ...waiting] = pending;
  const wanted = new Map();
  if (running) wanted.set(running[0], [() => pending[0]?.[1], () => cancel([running])]);
  if (waiting.length) {
    const progress = () => ({ stage: `${counted(pending.length - 1, "more export")} waiting` });
    wanted.set(`waiting after ${running[0]} until ${waiting.at(-1)[0]}`, [progress, () => cancel(waiting)]);
  }
  for (const [name, close] of boxes) if (!wanted.has(name) && boxes.delete(name)) close();
  for (const [name, handlers] of wanted) if (!boxes.has(name)) boxes.set(name, showProgress(...handlers));
}

function tell(report) {
  const having = (status) => report.outcomes.filter((outcome) => outcome.status === status);
  const named = (some) => (some.length === 1 ? some[0].name : counted(some.length, "picture"));
  const lines = Object.entries(VERBS)
    .filter(([status]) => having(status).length)
    .map(([status, verb]) => `${verb} ${named(having(status))}.`);
  if (report.cancelled) lines.unshift("Export cancelled.");

  const download = () => make("a", { href: downloadAddress(report.download), download: "" }).click();
  if (report.download) download();
  // A browser may hold back a download that no click has asked for.
  if (lines.length) notify(lines.join(" "), { actions: report.download ? { "Download again": download } : {} });
  if (report.notices.length) notify(report.notices.join("\n"), { fault: true });
  if (having("failed").length) notify(having("failed").map(({ problem }) => problem).join("\n"), { fault: true });
  if (having("outdated").length) offerToReplace(having("outdated"), report.asked);
}

/** Replace saves the pictures as they are when it is pressed, over just the files that are named. */
function offerToReplace(outdated, asked) {
  const replace = Object.fromEntries(outdated.map(({ picture, version }) => [picture, version]));
  const Replace = () => startExport({ ...asked, edits: outdated.map(({ picture }) => editOf(picture)), replace });
  const strangersFirst = outdated.toSorted((one, other) => other.other_source - one.other_source);
  const lines = ["Not saved. Replace would overwrite:", ...strangersFirst.map(({ problem }) => problem)];
  notify(lines.join("\n"), { fault: true, actions: { Replace } });
}
