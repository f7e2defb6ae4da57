// Each module wires up its own part of the page.

import "./export-dialog.js";
import "./filmstrip.js";
import "./folders.js";
import "./keys.js";
import "./opening.js";
import "./panel.js";
import "./viewer.js";
import { resumeExport, resumeOwnExports } from "./exporting.js";
import { refresh, watch } from "./library.js";
import { complain } from "./messages.js";

for (const button of document.querySelectorAll("[data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}

await refresh().catch(complain);
document.body.classList.remove("starting");
resumeOwnExports();
watch(resumeExport);
