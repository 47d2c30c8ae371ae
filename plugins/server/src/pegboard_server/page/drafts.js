// What is typed and not yet sent, for each session. A phone drops a page that is out of sight.

export const draftOf = (id) => sessionStorage.getItem(`draft ${id}`) ?? "";

export function keepDraft(id, text) {
  try {
    sessionStorage.setItem(`draft ${id}`, text);
  } catch {} // Full storage must not hold up the message.
}
