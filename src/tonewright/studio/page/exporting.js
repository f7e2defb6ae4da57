// Running an export, and saying what came of it.

import { Channel, downloadAddress } from "./api.js";
import { counted, make } from "./dom.js";
import { editOf } from "./edits.js";
import { complain, notify, tracked } from "./messages.js";
import { remembered } from "./state.js";

const VERBS = { saved: "Saved", downloaded: "Downloaded", unchanged: "Already up to date:" };

let started = 0;
const awaited = new Set();
const beforeReload = remembered("exports", () => [...awaited]) ?? [];

async function follow(channel, path, request) {
  awaited.add(channel.name);
  const report = await tracked(channel, path, request);
  awaited.delete(channel.name);
  tell(report);
}

/** The server goes on with an export when the page closes. */
export function startExport(request) {
  follow(new Channel(`export${++started}`), "export", request).catch(complain);
}

/** Take over an export whose page was reloaded or closed. */
export function resumeExport(name) {
  follow(new Channel("export", name), "export/follow").catch(complain);
}

export const resumeOwnExports = () => beforeReload.forEach(resumeExport);

function tell(report) {
  // Another tab took it over first.
  if (!report) return;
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
  if (having("outdated").length) offerToReplace(having("outdated"), report);
}

/** Replace saves the pictures as they are when it is pressed, over just the files that are named. */
function offerToReplace(outdated, { output, destination }) {
  const replace = Object.fromEntries(outdated.map(({ picture, version }) => [picture, version]));
  const Replace = () => startExport({ edits: outdated.map(({ picture }) => editOf(picture)), output, destination, replace });
  const strangersFirst = outdated.toSorted((one, other) => other.other_source - one.other_source);
  const lines = ["Not saved. Replace would overwrite:", ...strangersFirst.map(({ problem }) => problem)];
  notify(lines.join("\n"), { fault: true, actions: { Replace } });
}
