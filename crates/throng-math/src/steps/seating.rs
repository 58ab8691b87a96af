//! Dealing bodies into chunks that can each take many steps alone.

/// Who the bodies are.
#[derive(Clone, Copy, Debug)]
pub struct Census<'a> {
    /// The number of independent systems.
    pub systems: usize,
    /// The number of those that they were taken from. The seating goes by it, so that a system's
    /// sums keep their order when others are left out.
    pub kin: usize,
    /// The number of bodies in each.
    pub each: usize,
    /// If some bodies of the one system have no mass: all bodies, with those last.
    pub order: Option<&'a [u32]>,
    /// The bodies of a system that have mass.
    pub massive: usize,
}

impl Census<'_> {
    /// The number of all bodies.
    pub fn bodies(&self) -> usize {
        self.systems * self.each
    }

    fn ordered(&self) -> Vec<u32> {
        self.order.map_or_else(|| (0..self.bodies() as u32).collect(), <[u32]>::to_vec)
    }
}

/// Which body sits in which slot. A spare slot holds a copy of a body, which moves as that does.
#[derive(Clone, Debug)]
pub struct Seating {
    /// The body in each slot.
    pub bodies: Vec<u32>,
    /// A slot of each body.
    pub slots: Vec<u32>,
    /// The slots in a chunk.
    pub chunk: usize,
    /// How far apart the systems of a chunk start.
    stride: usize,
}

impl Seating {
    fn new(census: &Census<'_>, bodies: Vec<u32>, chunk: usize, stride: usize) -> Self {
        let mut slots = vec![0; census.bodies()];
        for (slot, &body) in bodies.iter().enumerate().rev() {
            slots[body as usize] = slot as u32;
        }
        Self { bodies, slots, chunk, stride }
    }

    /// All bodies in one chunk.
    pub fn together(census: &Census<'_>) -> Self {
        Self::new(census, census.ordered(), census.bodies(), census.each)
    }

    /// Whole systems one after another, as many as fit in each `chunk`.
    pub fn side_by_side(census: &Census<'_>, chunk: usize, most: usize) -> Self {
        let (ordered, share) = (census.ordered(), (chunk / census.each).min(most) * census.each);
        let bodies = ordered.chunks(share).flat_map(|share| filled(&[], share, chunk));
        Self::new(census, bodies.collect(), chunk, census.each)
    }

    /// The massive bodies in every `chunk`, followed by a share of the others.
    pub fn around_massive(census: &Census<'_>, chunk: usize) -> Self {
        let ordered = census.ordered();
        let (massive, others) = ordered.split_at(census.massive);
        let shares = others.chunks(chunk - massive.len());
        Self::new(
            census,
            shares.flat_map(|share| filled(massive, share, chunk)).collect(),
            chunk,
            chunk,
        )
    }

    /// A system in each of `lanes`: a chunk is their first bodies, then their second, and so on.
    pub fn across(census: &Census<'_>, lanes: usize) -> Self {
        let (chunk, last) = (census.each * lanes, census.systems - 1);
        let body = |slot: usize| {
            let system = last.min(slot / chunk * lanes + slot % lanes);
            (system * census.each + slot % chunk / lanes) as u32
        };
        let bodies = (0..census.systems.div_ceil(lanes) * chunk).map(body);
        Self::new(census, bodies.collect(), chunk, chunk)
    }

    /// Whether body `i` is in slot `i`, and there are no others.
    pub fn is_plain(&self) -> bool {
        self.bodies.iter().copied().eq(0..self.slots.len() as u32)
    }

    /// For each slot, where its system starts in its chunk, and its body's place in that system.
    /// It is not for a seating [`across`](Self::across) lanes.
    pub fn places(&self) -> Vec<[u32; 2]> {
        let mut first_copy = 0;
        let place = |slot: usize| {
            if slot.is_multiple_of(self.chunk) || self.bodies[slot] != self.bodies[slot - 1] {
                first_copy = slot % self.chunk;
            }
            let own = first_copy % self.stride;
            [(first_copy - own) as u32, own as u32]
        };
        (0..self.bodies.len()).map(place).collect()
    }

    /// `rows`, which has a row of this `width` for each body, with one for each slot.
    pub fn seated<T: Copy>(&self, rows: &[T], width: usize) -> Vec<T> {
        let row = |&body: &u32| &rows[body as usize * width..][..width];
        self.bodies.iter().flat_map(row).copied().collect()
    }
}

/// `first` and `share`, with the last body repeated up to this `length`.
fn filled<'a>(first: &'a [u32], share: &'a [u32], length: usize) -> impl Iterator<Item = u32> + 'a {
    let last = share[share.len() - 1];
    first.iter().chain(share).copied().chain(std::iter::repeat(last)).take(length)
}
