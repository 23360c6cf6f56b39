// Reads {positions, agent, pairs} as JSON, in metres with y up, and writes that many routes between
// random points that Recast connects. Each route is a list of [x, y, z].
import { readFileSync } from "node:fs";
import { init, NavMeshQuery, setRandomSeed } from "recast-navigation";
import { generateSoloNavMesh } from "recast-navigation/generators";

const { positions, agent, pairs, seed } = JSON.parse(readFileSync(0, "utf8"));
await init();
const cs = agent.radius / agent.cellsARadius, ch = agent.step / 9;
const { navMesh, error } = generateSoloNavMesh(positions, [...Array(positions.length / 3).keys()], {
  cs,
  ch,
  walkableRadius: agent.cellsARadius,
  walkableHeight: Math.ceil(agent.height / ch),
  walkableClimb: 9,
  walkableSlopeAngle: agent.degrees,
  maxEdgeLen: Math.round(12 / cs),
});
if (!navMesh) throw new Error(error);

setRandomSeed(seed);
const query = new NavMeshQuery(navMesh, { maxNodes: 65535 });
const routes = [];
while (routes.length < pairs) {
  const [a, b] = [query.findRandomPoint(), query.findRandomPoint()];
  const { polys } = query.findPath(a.randomPolyRef, b.randomPolyRef, a.randomPoint, b.randomPoint, {
    maxPathPolys: 4096,
  });
  if (polys.size && polys.get(polys.size - 1) === b.randomPolyRef) {
    const found = query.findStraightPath(a.randomPoint, b.randomPoint, polys, {
      maxStraightPathPoints: 4096,
    });
    const corner = (_, index) => [0, 1, 2].map((axis) => found.straightPath.get(3 * index + axis));
    routes.push(Array.from({ length: found.straightPathCount }, corner));
    for (const each of [found.straightPath, found.straightPathFlags, found.straightPathRefs]) {
      each.destroy();
    }
  }
  polys.destroy();
}
console.log(JSON.stringify(routes));
