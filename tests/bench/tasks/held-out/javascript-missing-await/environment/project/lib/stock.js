const { fetchCount } = require("./warehouse");

async function totalStock(names) {
  let total = 0;
  for (const name of names) {
    total += fetchCount(name);
  }
  return total;
}

module.exports = { totalStock };
