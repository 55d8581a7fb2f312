//! A lazy DFA, carried from one read to the next.

use regex_automata::Span;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::start;

/// A lazy DFA fails only at a quit byte or when told to give up on its cache; ours have neither.
const INFALLIBLE: &str = "the lazy DFA never gives up";

pub struct Search<'p> {
    dfa: &'p DFA,
    prefilter: Option<&'p Prefilter>,
    cache: Cache,
    /// Only the newest state id survives when the cache fills, so no other is ever kept.
    state: LazyStateID,
}

impl<'p> Search<'p> {
    pub fn new(dfa: &'p DFA, prefilter: Option<&'p Prefilter>) -> Self {
        let mut cache = dfa.create_cache();
        let state = dfa.start_state(&mut cache, &start::Config::new()).expect(INFALLIBLE);
        Self { dfa, prefilter, cache, state }
    }

    /// Where in `chunk` the first match ends. A DFA reports a match one byte late, so one that
    /// ends with the chunk shows at offset 0 of the next.
    pub fn feed(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut state = self.state;
        let mut at = 0;
        while at < chunk.len() {
            if state.is_tagged() {
                if state.is_dead() {
                    break;
                }
                if state.is_start() {
                    (state, at) = self.skip(state, chunk, at);
                }
            }
            let Some(&byte) = chunk.get(at) else { break };
            state = self.dfa.next_state(&mut self.cache, state, byte).expect(INFALLIBLE);
            if state.is_match() {
                return Some(at);
            }
            at += 1;
        }
        self.state = state;
        None
    }

    /// With no match under way, jumps to where the next could start: at a literal that the
    /// prefilter finds, or near the end, where one may have been cut in two.
    fn skip(&mut self, state: LazyStateID, chunk: &[u8], at: usize) -> (LazyStateID, usize) {
        let Some(prefilter) = self.prefilter else { return (state, at) };
        let uncertain = (chunk.len() + 1).saturating_sub(prefilter.max_needle_len().max(1));
        if at >= uncertain {
            return (state, at);
        }
        let found = prefilter.find(chunk, Span::from(at..chunk.len()));
        let next = found.map_or(uncertain, |literal| literal.start.min(uncertain));
        if next == at {
            return (state, at);
        }
        let context = start::Config::new().look_behind(Some(chunk[next - 1]));
        (self.dfa.start_state(&mut self.cache, &context).expect(INFALLIBLE), next)
    }

    /// Whether a match ends with the stream.
    pub fn finish(&mut self) -> bool {
        self.dfa.next_eoi_state(&mut self.cache, self.state).expect(INFALLIBLE).is_match()
    }
}
