// Text and numbers, made fit to show.

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are what is looked for
const MISLEADING = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const HARMLESS = /\x1b\[[0-9;]*m|\r(?=\n)/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: these are what is looked for

// Spells out what would hide or reorder text, so that a command reads as it runs.
export const exact = (text) =>
  text.replace(MISLEADING, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

// For output, in which colour codes are only noise. To a shell, the `;` in one begins a command.
export const visible = (text) => exact(text.replace(HARMLESS, ""));

export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const dollars = (amount) => `$${amount.toFixed(amount && amount < 0.01 ? 4 : 2)}`;

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 10 ? `${seconds.toFixed(1)} s` : wholeSeconds(seconds);
}

export function wholeSeconds(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const joined = (...parts) => parts.filter(Boolean).join(" · ");
