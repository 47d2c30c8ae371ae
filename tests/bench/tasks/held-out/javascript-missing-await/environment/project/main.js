const { totalStock } = require("./lib/stock");

totalStock(["north", "south"]).then((total) => console.log(`In stock: ${total}`));
