// One history for all pictures. A step is whatever one action changed: settings, or brackets.

import { call, serially } from "./api.js";
import { put, save, settingsOf } from "./edits.js";
import { refresh } from "./library.js";
import { announce, pictureOf, remembered, select, state } from "./state.js";

const MOST_STEPS = 500;
const [BEFORE, AFTER] = [0, 1];

/**
 * A step has its `folder`; `edits`, with [before, after] by picture and setting; and `brackets`,
 * each with its `frames` and its `groupings` before and after. The first `done` are not undone.
 */
const history = remembered("history", () => history) ?? { steps: [], done: 0 };
let lastGesture = null;

/** Actions that wait for the server keep their order. */
export const queueAction = serially();
export const canUndo = () => history.done > 0;
export const canRedo = () => history.done < history.steps.length;

const isEmpty = ({ edits, brackets }) => !brackets.length && !Object.values(edits).some((each) => Object.keys(each).length);

function add(step) {
  if (isEmpty(step)) return false;
  history.steps = [...history.steps.slice(0, history.done), step].slice(-MOST_STEPS);
  history.done = history.steps.length;
  return true;
}

/** Give each picture its changes. Those that one `gesture` makes, such as a drag, are one step. */
export function changeAll(changesByPicture, { gesture = null, dragging = false } = {}) {
  const continues = gesture !== null && gesture === lastGesture;
  const step = continues ? history.steps[--history.done] : { folder: state.folder, edits: {}, brackets: [] };
  if (continues) history.steps.pop();
  for (const [key, changes] of Object.entries(changesByPicture)) {
    const [now, noted] = [settingsOf(key), (step.edits[key] ??= {})];
    const different = Object.entries(changes).filter(([name, value]) => value !== now[name]);
    for (const [name, value] of different) {
      noted[name] = [(noted[name] ?? [now[name]])[BEFORE], value];
      if (noted[name][BEFORE] === value) delete noted[name];
    }
    if (different.length) put(key, Object.fromEntries(different), { dragging });
  }
  lastGesture = add(step) ? gesture : null;
  announce();
}

export const change = (changes, how) => changeAll({ [state.current]: changes }, how);

/** Make each list of frames "merged" or "split". Returns the brackets' keys. */
export async function regroup(frameLists, grouping) {
  const made = await sendGroupings(frameLists.map((frames) => ({ frames, grouping })));
  const brackets = made.map(({ frames, earlier }) => ({ frames, groupings: [earlier, grouping] }));
  add({ folder: state.folder, edits: {}, brackets });
  lastGesture = null;
  announce();
  return made.map(({ key }) => key);
}

async function sendGroupings(brackets) {
  await save();
  const made = await call("POST", "brackets", { brackets });
  await refresh(brackets[0]?.grouping === "merged" ? made[0].key : made[0]?.frames[0]);
  return made;
}

export const undo = () => queueAction(() => travel(BEFORE));
export const redo = () => queueAction(() => travel(AFTER));

/** Steps that would change nothing, as for a picture that is gone, are passed over. */
async function travel(end) {
  lastGesture = null;
  let changed = false;
  while (!changed && (end === BEFORE ? canUndo() : canRedo())) {
    const step = history.steps[end === BEFORE ? --history.done : history.done++];
    changed = await restore(step, end).finally(announce);
  }
}

async function restore({ folder, edits, brackets }, end) {
  if (folder !== state.folder) await refresh(null, folder);
  if (brackets.length) await sendGroupings(brackets.map(({ frames, groupings }) => ({ frames, grouping: groupings[end] })));
  const changed = Object.keys(edits).filter(pictureOf).filter((key) => {
    const different = Object.entries(edits[key]).filter(([name, ends]) => ends[end] !== settingsOf(key)[name]);
    if (different.length) put(key, Object.fromEntries(different.map(([name, ends]) => [name, ends[end]])));
    return different.length;
  });
  // What is undone must be seen. After an Apply, the filmstrip shows it.
  if (changed.length === 1 && changed[0] !== state.current) select(changed[0]);
  return changed.length + brackets.length > 0;
}
