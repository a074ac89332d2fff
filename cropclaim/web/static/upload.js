"use strict";
(() => {
  const form = document.getElementById("upload");
  const [drop, progress, message] = [".drop", "progress", "#message"].map((selector) => form.querySelector(selector));

  function tell(kind, ...content) {
    message.className = `notice ${kind}`;
    message.replaceChildren(...content);
    message.hidden = false;
    progress.hidden = true;
  }

  function received(receipt) {
    const links = receipt.claims.slice(0, 50).flatMap((claim) => [element("a", { href: `/claims/${claim.id}` }, claim.name), " "]);
    const skipped = receipt.skipped.length ? ` Not photos, and left out: ${receipt.skipped.join(", ")}.` : "";
    const missing = receipt.rows_without_photo ? ` Manifest rows without a photo: ${receipt.rows_without_photo}.` : "";
    const erased = receipt.erased ? ` Left out because they had been erased: ${receipt.erased}.` : "";
    tell("good", `Photos received: ${receipt.photos}, of which new: ${receipt.new}.${skipped}${missing}${erased} Claims: `, ...links);
    form.reset();
  }

  document.ondragover = (event) => (event.preventDefault(), drop.classList.add("over"));
  document.ondragleave = () => drop.classList.remove("over");
  document.ondrop = (event) => {
    event.preventDefault();
    drop.classList.remove("over");
    form.elements.files.files = event.dataTransfer.files;
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    // Not fetch, which cannot report an upload's progress.
    const request = new XMLHttpRequest();
    request.open("POST", "/api/uploads");
    request.responseType = "json";
    request.setRequestHeader("X-CSRF-Token", csrfToken);
    request.upload.onprogress = ({ loaded, total }) => Object.assign(progress, { value: loaded, max: total, hidden: false });
    request.onerror = () => tell("bad", "The upload did not get through. It is safe to send it again.");
    request.onload = () => (request.status === 202 ? received(request.response) : tell("bad", request.response?.detail ?? request.statusText));
    request.send(new FormData(form));
  };
})();
