// Under Landlock no job may read /etc/hosts, and Vite looks up `localhost` as it starts.
const dns = require("node:dns");

for (const resolver of [dns, dns.promises]) {
  resolver.lookup = new Proxy(resolver.lookup, {
    apply: (lookup, self, [name, ...rest]) =>
      lookup.call(self, name === "localhost" ? "127.0.0.1" : name, ...rest),
  });
}
