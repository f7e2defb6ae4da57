// Bringing files in, and merging them into brackets.

import { call, Lane, sample } from "./api.js";
import { $, counted } from "./dom.js";
import { complain, notify, showProgress, tracked } from "./messages.js";
import * as store from "./state.js";

const { state, choices } = store;
const RENDERED = /\.([es]xr|hdr|pic|rgbe|xyze|pfm)$/i;
const lane = new Lane("brackets");

export const chooseFiles = () => $("files").click();

async function upload(file, signal) {
  // The server would refuse it too, but a browser reports that as a broken connection.
  if (file.size > choices.uploadLimit) {
    throw new Error(
      `${file.name}: a dropped file is limited to ${choices.uploadLimit / 1e6} MB; ` +
        "start the studio with the file's folder, or raise --upload-limit",
    );
  }
  return call("POST", `uploads?name=${encodeURIComponent(file.name)}`, file, signal);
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
  await store.refresh();
  const pictures = state.pictures.filter(({ key }) => keys.includes(key));
  const photographs = pictures.filter(({ name }) => !RENDERED.test(name)).map(({ key }) => key);
  const brackets = photographs.length > 1 ? await stack(photographs, true) : [];
  if (pictures.length && !brackets.length) store.select(pictures[0].key);
  if (photographs.length > 1 && !brackets.length) {
    const actions = { "Merge as one bracket": () => stack(photographs, false).catch(complain) };
    notify(`Opened ${counted(pictures.length, "picture")}. Their EXIF shows no bracket.`, { actions });
  }
  const look = state.models.findLast(({ key }) => keys.includes(key));
  if (look && state.current) store.change({ model: look.key });
  else if (look) notify(`${look.name} is now among the looks.`);
}

async function stack(pictures, by_exif) {
  const made = (await tracked(lane, "brackets", { pictures, by_exif })) ?? [];
  await store.refresh(made[0]);
  return made;
}

/** Merge the marked pictures; with none marked, every bracket that EXIF shows. */
export async function merge() {
  const marked = store.markedPictures().map(({ key }) => key);
  if (marked.length > 1) return stack(marked, false);
  const singles = state.pictures.filter(({ frames }) => !frames.length).map(({ key }) => key);
  const made = await stack(singles, true);
  if (made.length) notify(`Found ${counted(made.length, "bracket")}.`);
  else notify("EXIF shows no bracket. To merge frames anyway, mark them with Shift or Ctrl.");
}

/** Split a bracket, or close a dropped file. Nothing of the user's is deleted. */
export async function remove() {
  if ($("remove").hidden) return;
  await call("DELETE", `pictures/${state.current}`);
  await store.refresh();
}

/** A folder stands for its images, as it does for `map`. */
async function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (!entry?.isDirectory) return [file];
  const [reader, found] = [entry.createReader(), []];
  const more = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch; (batch = await more()).length; ) found.push(...batch);
  const isImage = ({ isFile, name }) =>
    isFile && name[0] !== "." && choices.suffixes.some((end) => name.toLowerCase().endsWith(end));
  const images = found.filter(isImage);
  if (!images.length) notify(`${entry.name}: the folder holds no images`, { fault: true });
  return Promise.all(images.map((image) => new Promise((...ends) => image.file(...ends))));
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

store.onChange(() => {
  const picture = store.currentPicture();
  $("merge").hidden = state.pictures.length < 2;
  $("merge").textContent = state.marked.size > 1 ? `Merge ${state.marked.size} frames` : "Find brackets";
  $("remove").hidden = !(picture?.uploaded || picture?.frames.length);
  $("remove").textContent = picture?.frames.length ? "Split bracket" : "Close picture";
});
