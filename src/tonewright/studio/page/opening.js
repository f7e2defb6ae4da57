// Bringing files in, and merging them into brackets.

import { call, Channel, sample } from "./api.js";
import { $, counted } from "./dom.js";
import { change, queueAction, regroup } from "./history.js";
import { refresh } from "./library.js";
import { complain, notify, showProgress, tracked } from "./messages.js";
import { choices, currentPicture, markedPictures, onChange, select, state } from "./state.js";

const RENDERED = /\.([es]xr|hdr|pic|rgbe|xyze|pfm)$/i;
const channel = new Channel("brackets");

export const chooseFiles = () => $("files").click();

async function upload(file, signal) {
  // The server would refuse it too, but a browser reports that as a broken connection.
  if (file.size > choices.uploadLimit) {
    throw new Error(
      `${file.name}: a dropped file is limited to ${choices.uploadLimit / 1e6} MB; ` +
        "start the studio with the file's folder, or raise --upload-limit",
    );
  }
  return call("POST", `uploads?name=${encodeURIComponent(file.name)}`, file, { signal });
}

async function open(files) {
  const [keys, problems, stopper] = [[], [], new AbortController()];
  const progress = { stage: `Opening ${counted(files.length, "file")}`, done: 0, total: files.length };
  const end = showProgress(() => progress, () => stopper.abort());
  for (const file of files) {
    await upload(file, stopper.signal).then((key) => keys.push(key), (error) => problems.push(error.message));
    progress.done++;
  }
  end();
  if (problems.length && !stopper.signal.aborted) notify(problems.join("\n"), { fault: true });
  await refresh();
  const pictures = state.pictures.filter(({ key, frames }) => [key, ...frames.map((frame) => frame.key)].some((each) => keys.includes(each)));
  const photographs = pictures.filter(({ name, frames }) => !RENDERED.test(name) && !frames.length).map(({ key }) => key);
  const { brackets = [], split } = (photographs.length > 1 && (await findBrackets(photographs))) || {};
  if (pictures.length && !brackets.length) select(pictures[0].key);
  if (photographs.length > 1 && !brackets.length) {
    const actions = { "Merge as one bracket": () => mergeFrames([photographs]).catch(complain) };
    notify(`Opened ${counted(pictures.length, "picture")}. ${split ? "You split this bracket before." : "Their EXIF shows no bracket."}`, { actions });
  }
  const look = state.models.findLast(({ key }) => keys.includes(key));
  if (look && state.current) change({ model: look.key });
  else if (look) notify(`${look.name} is now among the looks.`);
}

const mergeFrames = (frameLists) => queueAction(() => regroup(frameLists, "merged"));

/** Merge what EXIF shows, except for brackets that the user has split. Null if it was cancelled. */
async function findBrackets(pictures) {
  const found = await tracked(channel, "brackets/find", { pictures });
  if (found?.brackets.length) await mergeFrames(found.brackets);
  return found;
}

/** Merge the marked pictures; with none marked, every bracket that EXIF shows. */
export async function merge() {
  const marked = markedPictures().map(({ key }) => key);
  if (marked.length > 1) return mergeFrames([marked]);
  const found = await findBrackets(state.pictures.filter(({ frames }) => !frames.length).map(({ key }) => key));
  if (!found) return;
  const lines = [
    found.brackets.length && `Found ${counted(found.brackets.length, "bracket")}.`,
    found.split && `Left ${counted(found.split, "bracket")} that you split.`,
    !found.brackets.length && !found.split && "EXIF shows no bracket.",
    !found.brackets.length && "To merge frames anyway, mark them with Shift or Ctrl.",
  ];
  notify(lines.filter(Boolean).join(" "));
}

/** Split a bracket, or close a dropped file. Nothing of the user's is deleted. */
export async function remove() {
  const { key, frames, uploaded } = currentPicture();
  if (frames.length) return queueAction(() => regroup([frames.map((frame) => frame.key)], "split"));
  if (!uploaded) return;
  await call("DELETE", `pictures/${key}`);
  await refresh();
}

/** A folder stands for its images, and for those of its subfolders. */
async function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (!entry?.isDirectory) return [file];
  const images = await imagesIn(entry);
  if (!images.length) notify(`${entry.name}: the folder holds no images`, { fault: true });
  return Promise.all(images.map((image) => new Promise((...ends) => image.file(...ends))));
}

async function imagesIn(folder) {
  const [reader, images] = [folder.createReader(), []];
  const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch; (batch = await more()).length; ) {
    for (const entry of batch.filter(({ name }) => name[0] !== ".")) {
      if (entry.isDirectory) images.push(...(await imagesIn(entry)));
      else if (choices.suffixes.some((end) => entry.name.toLowerCase().endsWith(end))) images.push(entry);
    }
  }
  return images;
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").hidden = false;
});
addEventListener("dragleave", (event) => event.relatedTarget || ($("drop").hidden = true));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").hidden = true;
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  Promise.all(items.map(filesOf)).then((lists) => open(lists.flat())).catch(complain);
});
$("files").onchange = ({ target }) => {
  open([...target.files]).catch(complain);
  target.value = "";
};
for (const id of ["open", "welcome-open", "add-look"]) $(id).onclick = chooseFiles;
$("sample").onclick = () => sample().then((file) => open([file])).catch(complain);
$("merge").onclick = () => merge().catch(complain);
$("remove").onclick = () => remove().catch(complain);

onChange(() => {
  const picture = currentPicture();
  $("merge").hidden = state.pictures.length < 2;
  $("merge").textContent = state.marked.size > 1 ? `Merge ${state.marked.size} frames` : "Find brackets";
  $("remove").hidden = !(picture?.uploaded || picture?.frames.length);
  $("remove").textContent = picture?.frames.length ? "Split bracket" : "Close picture";
});
