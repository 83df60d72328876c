//! Addresses that travel as distances between objects, or in numbers that no address flows into.
//!
//! Most differences are lengths, and most numbers are no addresses. So these rules ask what a set does not hold, and
//! wait until the sets have stopped growing.

use rustc_hash::FxHashMap;

use super::graph::Node;
use super::solver::Solver;
use super::template::Disguise;
use crate::sets::{Object, ObjectSet, Sets};

/// Larger sets differ by imprecision more often than by intent.
const MOST_OBJECTS: usize = 8;

#[derive(Default)]
pub struct Disguises {
    pub all: Vec<Disguise<Node>>,
    /// By the size of the elements, the objects to which the program has measured the distance from another.
    displaced: FxHashMap<u64, ObjectSet>,
    /// The pointers that were made of numbers in which no address was found.
    conjured: Vec<Node>,
}

impl Solver<'_> {
    pub fn add_displacements(&mut self) {
        for disguise in self.disguises.all.clone() {
            let Disguise::Difference { to, left, right, stride, is_link } = disguise else { continue };
            let [left, right] = [left, right].map(|node| self.objects_at(node));
            let sets = &mut self.graph.sets.get_mut().objects;
            let (only_left, both) = (sets.difference(left, right), sets.union(left, right));
            let others = match sets.len(left) {
                0 => continue,
                // D1, the distance from a null pointer is the address.
                _ if right.is_empty() => {
                    self.add_anywhere(to, left);
                    continue;
                }
                // D2, the distance between two objects, which may be added to the one or subtracted from the other.
                _ if only_left == left => both,
                2..=MOST_OBJECTS if is_link => left,
                1..=MOST_OBJECTS => only_left,
                _ => continue,
            };
            for stride in [stride, 1] {
                let displaced = self.disguises.displaced.entry(stride).or_default();
                *displaced = sets.union(*displaced, others);
            }
            self.add_anywhere(to, others);
        }
        for disguise in self.disguises.all.clone() {
            let Disguise::Displace { to, index, stride } = disguise else { continue };
            // D3, a distance is added to a pointer, or an address to a null pointer.
            let (carried, is_null) = (self.objects_at(index), stride == 1 && self.objects_at(to).is_empty());
            let displaced = self.disguises.displaced.get(&stride).copied().unwrap_or_default();
            let reached = self.graph.sets.get_mut().objects.intersection(carried, displaced);
            self.add_anywhere(to, if is_null { carried } else { reached });
        }
    }

    /// D4, a number in which no address was found may be a fixed address, or any that was ever cast to a number.
    pub fn add_conjured(&mut self) {
        let mut revealed = self.graph.sets.get_mut().objects.of([Object::WORLD]);
        for disguise in self.disguises.all.clone() {
            match disguise {
                Disguise::Conjure(to) if self.objects_at(to).is_empty() => self.disguises.conjured.push(to),
                Disguise::Reveal(pointer) => {
                    let objects = self.objects_at(pointer);
                    revealed = self.graph.sets.get_mut().objects.union(revealed, objects);
                }
                _ => {}
            }
        }
        self.disguises.conjured.clone().into_iter().for_each(|to| self.add_anywhere(to, revealed));
    }
}
