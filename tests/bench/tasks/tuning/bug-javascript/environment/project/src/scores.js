function highest(scores) {
  const sorted = [...scores].sort();
  return sorted[sorted.length - 1];
}

module.exports = { highest };
