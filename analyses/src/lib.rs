//! Datalog analyses over the facts.
