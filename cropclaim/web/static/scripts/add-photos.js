// Sends new photos straight to one claim, from its row or its page.
import { element, find, findAll } from "./dom.js";
import { sendFiles } from "./server.js";

export function addPhotosWhenPicked() {
  for (const picker of findAll("[data-adds-to]", HTMLInputElement)) {
    const button = picker.parentElement ?? picker;
    const label = find("span", HTMLElement, button);
    const result = element("small", { role: "status" });
    button.after(result);

    picker.addEventListener("change", async () => {
      const form = new FormData();
      form.set("claim_id", picker.dataset.addsTo ?? "");
      for (const file of picker.files ?? []) form.append("files", file);
      picker.disabled = true;
      const { ok, body } = await sendFiles("/api/uploads", form, (share) => {
        label.textContent = `Sending, ${Math.round(100 * share)}%`;
      });
      Object.assign(picker, { disabled: false, value: "" });
      label.textContent = "Add photos";
      result.className = ok && body.new && !body.refused.length ? "" : "late";
      if (!ok) return result.replaceChildren(body.detail);
      const refused = body.refused.length ? `, ${body.refused.length} refused` : "";
      const receipt = element("a", { href: `/uploads/${body.id}` }, "Receipt");
      result.replaceChildren(`${body.new} new of ${body.photos} received${refused}. `, receipt);
    });
  }
}
