// Keeping the page in step with the folder, and with other tabs.

import { call } from "./api.js";
import { counted, same } from "./dom.js";
import { adopt, put, queueRequest, settingsOf } from "./edits.js";
import { complain, notify } from "./messages.js";
import { currentPicture, DEFAULTS, onChange, pictureOf, select, state } from "./state.js";

const WATCH_MS = 1000;

const told = new Set();
const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

/** List a folder, by default the same again, and go to the `wanted` picture if it is there. */
export function refresh(wanted, folder) {
  return queueRequest(async () => {
    const listing = await call("GET", `library?${query({ folder: folder ?? state.folder })}`);
    const stayed = listing.folder === state.folder;
    const place = stayed ? state.pictures.indexOf(currentPicture()) : 0;
    const name = state.files?.[state.current];
    tellOfChanges(listing, stayed);
    adopt(listing.pictures);
    Object.assign(state, listing);
    const keys = state.pictures.map(({ key }) => key);
    // A frame that another tab has merged is now seen as its bracket.
    const bracket = state.pictures.find(({ frames }) => frames.some((frame) => frame.name === name));
    if (pictureOf(wanted)) select(wanted);
    else if (currentPicture()) select(state.current, [...state.marked].filter((key) => keys.includes(key)));
    else select((stayed && bracket?.key) || keys[Math.max(Math.min(place, keys.length - 1), 0)]);
  });
}

function tellOfChanges(listing, stayed) {
  const gone = Object.entries(stayed ? (state.files ?? {}) : {}).filter(([key]) => !(key in listing.files));
  if (gone.length) notify(`No longer in the folder: ${gone.map(([, name]) => name).join(", ")}`, { fault: true });
  const { rewritten } = listing;
  if (rewritten.length) notify(`Changed since being edited, and the edit is kept: ${rewritten.join(", ")}`);
  const problems = listing.problems.filter((problem) => !told.has(problem));
  for (const problem of problems) told.add(problem);
  if (problems.length) notify(problems.join("\n"), { fault: true });
  if (listing.linksLeftOut && !(stayed && state.linksLeftOut)) {
    notify(`Left out ${counted(listing.linksLeftOut, "link")} to files outside the folder.`);
  }
}

/** When a picture is shown that a saved edit may belong to, let the user decide. `use` sets an edit. */
export function askAboutDoubts(use) {
  onChange(() => {
    for (const { picture, text, edit } of state.doubts) {
      const id = JSON.stringify([picture, text, edit]);
      if (picture !== state.current || told.has(id)) continue;
      told.add(id);
      const settings = { ...DEFAULTS, ...edit };
      const actions = { "Use that edit": () => use({ [picture]: settings }), "Keep this": () => put(picture, {}) };
      notify(text, { fault: true, actions: same(settings, settingsOf(picture)) ? {} : actions });
    }
  });
}

/** Ask now and then what has changed. `onExports` is called while the server's queue holds any. */
export function watch(onExports) {
  let reachable = true;
  async function look() {
    try {
      const news = await call("GET", `news?${query({ folder: state.folder, picture: state.current })}`);
      const stale = news.stamp !== state.stamp || (news.version ?? undefined) !== currentPicture()?.version;
      if (stale) await refresh();
      if (news.exports) onExports();
      reachable = true;
    } catch (error) {
      if (reachable) complain(error);
      reachable = false;
    }
    setTimeout(look, WATCH_MS);
  }
  look();
  // Coming back from a renderer or a file manager shows what changed, also inside other files.
  addEventListener("focus", () => reachable && refresh().catch(complain));
}
