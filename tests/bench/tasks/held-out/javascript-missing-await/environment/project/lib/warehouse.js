const COUNTS = { north: 5, south: 7, west: 30 };

async function fetchCount(name) {
  return COUNTS[name];
}

module.exports = { fetchCount };
