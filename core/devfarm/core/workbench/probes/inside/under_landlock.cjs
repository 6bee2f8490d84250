// Answers from elsewhere what Node.js would read in files that Landlock keeps from a job.
// Vitest needs both: it stops without the first, and ends in silence without the second.
const dns = require("node:dns");

// /etc/hosts
for (const resolver of [dns, dns.promises]) {
  resolver.lookup = new Proxy(resolver.lookup, {
    apply: (lookup, self, [name, ...rest]) =>
      lookup.call(self, name === "localhost" ? "127.0.0.1" : name, ...rest),
  });
}

// /proc/self/stat. Only the peak of the resident size is to be had without it.
const rss = () => process.resourceUsage().maxRSS * 1024;
process.memoryUsage = () => {
  const heap = require("node:v8").getHeapStatistics();
  return {
    rss: rss(),
    heapTotal: heap.total_heap_size,
    heapUsed: heap.used_heap_size,
    external: heap.external_memory,
    arrayBuffers: heap.external_memory,
  };
};
process.memoryUsage.rss = rss;
