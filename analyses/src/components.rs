//! Strongly connected components, by Tarjan's algorithm.
//!
//! The solver searches graphs of millions of nodes again and again. petgraph's Tarjan recurses, and its Kosaraju took a
//! quarter of the solver's time.

/// The components of a graph on `0..count`. An edge leads to the same or an earlier component.
pub fn components(count: usize, edges: impl IntoIterator<Item = (u32, u32)>) -> Vec<Vec<u32>> {
    let mut successors = vec![Vec::new(); count];
    edges.into_iter().for_each(|(from, to)| successors[from as usize].push(to));
    let mut components = Vec::new();
    let successors = |node: u32| successors[node as usize].iter().copied();
    visit_components(count, 0..count as u32, successors, |nodes| components.push(nodes.to_vec()));
    components
}

/// Hands each component that the roots reach to `visit`, after all those that it leads to.
pub fn visit_components<Successors: Iterator<Item = u32>>(
    count: usize,
    roots: impl IntoIterator<Item = u32>,
    successors: impl Fn(u32) -> Successors,
    mut visit: impl FnMut(&[u32]),
) {
    const UNSEEN: u32 = u32::MAX;
    const DONE: u32 = u32::MAX - 1;
    // For each open node, the lowest position in `open` that it is known to reach.
    let mut lowest = vec![UNSEEN; count];
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        let mut next = Some(root).filter(|&root| lowest[root as usize] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                lowest[node as usize] = open.len() as u32;
                path.push((node as usize, open.len(), successors(node)));
                open.push(node);
            }
            let Some(&mut (node, position, ref mut rest)) = path.last_mut() else { break };
            match rest.next() {
                Some(to) if lowest[to as usize] == UNSEEN => next = Some(to),
                Some(to) => lowest[node] = lowest[node].min(lowest[to as usize]),
                None if lowest[node] as usize == position => {
                    path.pop();
                    visit(&open[position..]);
                    open.drain(position..).for_each(|member| lowest[member as usize] = DONE);
                }
                None => {
                    path.pop();
                    let parent = path[path.len() - 1].0;
                    lowest[parent] = lowest[parent].min(lowest[node]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_nodes_share_a_component_if_they_reach_each_other() {
        const COUNT: usize = 12;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let edges: Vec<_> = (0..seed % 25).map(|_| (random.usize(..COUNT), random.usize(..COUNT))).collect();
            let mut reaches: [u32; COUNT] = std::array::from_fn(|node| 1 << node);
            (0..COUNT).flat_map(|_| &edges).for_each(|&(from, to)| reaches[from] |= reaches[to]);

            let found = components(COUNT, edges.iter().map(|&(from, to)| (from as u32, to as u32)));
            let place = |node: usize| found.iter().position(|nodes| nodes.contains(&(node as u32))).unwrap();
            assert_eq!(found.concat().len(), COUNT);
            assert!(edges.iter().all(|&(from, to)| place(to) <= place(from)), "seed {seed}");
            for (left, right) in (0..COUNT).flat_map(|left| (0..left).map(move |right| (left, right))) {
                assert_eq!(place(left) == place(right), reaches[left] == reaches[right], "seed {seed}");
            }
        }
    }
}
