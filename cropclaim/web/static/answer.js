"use strict";
// The assessment form. What is typed is kept in the browser until the server has it, and sent until it does.
(() => {
  const form = document.getElementById("answer");
  if (!form) return;
  const { claim, user, evidence, query } = form.dataset;
  const [DRAFT, LAST] = [`draft:${user}:${claim}`, `last:${user}`];
  const FIELDS = ["finding", "crop", "cause", "stage", "extent", "note", "cause2", "extent2", "cause3", "extent3", "loss_date"];
  const message = document.getElementById("message");
  const stored = (key) => JSON.parse(localStorage.getItem(key));
  // After an undo, the form opens with the answer that was taken back.
  const undone = stored(LAST)?.claim === claim ? { ...stored(LAST), sending: null } : null;
  const draft = stored(DRAFT) ?? undone ?? { claim, values: {}, photos: {}, sending: null };
  let busy = false;

  function tell(text, ...more) {
    message.replaceChildren(text, " ", ...more);
    message.hidden = false;
  }

  function keep() {
    draft.values = Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value]));
    localStorage.setItem(DRAFT, JSON.stringify(draft));
  }

  function fill(values) {
    for (const [name, value] of Object.entries(values)) form.elements[name].value = value ?? "";
    redraw();
  }

  function redraw() {
    form.elements.cause.required = form.elements.finding.value === "damaged";
    const row = ([id, label]) => {
      const remove = element("button", { type: "button", className: "quiet" }, "Remove");
      remove.onclick = () => (delete draft.photos[id], keep(), redraw());
      return element("li", {}, `${viewer.caption(id)}: ${label.cause ?? label.finding}`, remove);
    };
    for (const id of Object.keys(draft.photos)) if (!viewer.caption(id)) delete draft.photos[id];
    document.getElementById("photo-labels").replaceChildren(...Object.entries(draft.photos).map(row));
  }

  function label() {
    const value = (name) => form.elements[name].value.trim() || null;
    const damage = value("finding") === "damaged" && { cause: value("cause"), extent: value("extent") && +value("extent") };
    return { finding: value("finding"), crop: value("crop"), stage: value("stage"), ...damage };
  }

  function moreCauses() {
    const value = (name) => form.elements[name].value.trim() || null;
    const loss = (number) => ({ cause: value(`cause${number}`), extent: value(`extent${number}`) && +value(`extent${number}`) });
    return { other_causes: [2, 3].map(loss).filter(({ cause }) => cause), loss_date: value("loss_date") };
  }

  function lookAgain(why) {
    tell(`${why} Your answer is kept.`, element("a", { href: location.href, id: "reload" }, "Load the claim again"));
    document.getElementById("reload").focus();
  }

  async function send() {
    busy = true;
    keep();
    let response;
    for (let wait = 1; ; wait = Math.min(2 * wait, 15)) {
      const { key, body } = draft.sending;
      response = await api("POST", `/api/claims/${claim}/assessments`, body, { "Idempotency-Key": key }).catch(() => null);
      if (response && response.status < 500) break;
      tell("No connection. Your answer is kept on this device and will be sent as soon as there is one.");
      await Promise.race([pause(wait), new Promise((resolve) => addEventListener("online", resolve, { once: true }))]);
    }
    if (response.ok) {
      localStorage.setItem(LAST, JSON.stringify(draft));
      localStorage.removeItem(DRAFT);
      return document.getElementById("next").submit();
    }
    busy = false;
    if (response.status === 401) return lookAgain("You were signed out.");
    draft.sending = null;
    keep();
    const { detail } = await response.json();
    return [403, 409].includes(response.status) ? lookAgain(detail) : tell(detail);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    if (busy) return;
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    draft.sending = { key, body: { ...label(), ...moreCauses(), evidence, note: form.elements.note.value, photos: draft.photos } };
    send();
  };
  form.oninput = (event) => {
    redraw();
    keep();
    if (event.target.name === "finding" && event.target.value === "damaged") form.elements.cause.focus();
    if (event.target.name === "finding" && ["retake", "escalate"].includes(event.target.value)) form.elements.note.focus();
  };
  document.getElementById("label-photo").onclick = () => {
    if (!form.reportValidity() || form.elements.finding.value === "escalate") return;
    draft.photos[viewer.photo()] = label();
    keep();
    redraw();
  };
  document.getElementById("agree")?.addEventListener("click", (event) => {
    if (busy) return;
    fill(JSON.parse(event.currentTarget.dataset.label));
    form.requestSubmit();
  });

  // The lock is renewed only while someone is at work, so that an abandoned tab lets the claim go.
  let activeAt = Date.now();
  for (const sign of ["keydown", "pointerdown"]) addEventListener(sign, () => (activeAt = Date.now()));
  setInterval(async () => {
    if (busy || Date.now() - activeAt > 5 * 60 * 1000) return;
    const response = await api("PUT", `/api/claims/${claim}/lock`).catch(() => null);
    if (response?.ok && (await response.json()).evidence !== evidence) tell("A photo or a flag has just arrived. Load the page again to see it.");
    else if (response?.status === 409) tell((await response.json()).detail);
  }, 60 * 1000);

  addEventListener("load", async () => {
    const response = await api("POST", `/api/queue/ahead?${query}`).catch(() => null);
    for (const photo of response?.ok ? (await response.json()).photo_ids : []) element("img", { src: previewOf(photo) });
  });

  fill(draft.values);
  document.getElementById("more-causes").open = ["cause2", "cause3", "loss_date"].some((name) => form.elements[name].value);
  if (draft.sending) send();
})();
