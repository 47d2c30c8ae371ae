// What is typed or chosen, and not yet sent. A phone drops a page that is out of sight.

export const draftOf = (id) => sessionStorage.getItem(`draft ${id}`) ?? "";
export const keepDraft = (id, text) => store(`draft ${id}`, text);

export const kept = (name) => JSON.parse(sessionStorage.getItem(name));
export const keep = (name, value) => store(name, JSON.stringify(value));

function store(key, text) {
  try {
    sessionStorage.setItem(key, text);
  } catch {} // Full storage must not hold up the message.
}
