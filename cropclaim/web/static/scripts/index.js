// What every page does.
import { addPhotosWhenPicked } from "./add-photos.js";
import { handleDialogs } from "./dialogs.js";
import { onClick } from "./dom.js";
import { handleForms } from "./forms.js";
import { handleKeys } from "./keys.js";
import { keepSending } from "./outbox.js";
import { showOutbox } from "./outbox-view.js";
import { spareOtherTabs } from "./tabs.js";

handleKeys();
handleDialogs();
handleForms();
spareOtherTabs();
addPhotosWhenPicked();
showOutbox();
keepSending();

onClick("[data-copies]", async (button) => {
  await navigator.clipboard.writeText(document.getElementById(button.dataset.copies ?? "")?.textContent ?? "");
  button.textContent = "Copied";
});
