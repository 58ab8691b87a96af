//! Compiles every kind of kernel for an NVIDIA GPU, which needs NVRTC but no GPU.

use std::sync::Arc;

use cubecl::cuda::{CudaCompiler, install};
use cubecl::prelude::KernelMetadata;
use cubecl::{Compiler, CubeTask, ExecutionMode};
use throng_math::orbits::Routine;
use throng_math::pairs::lists::Reach;
use throng_math::pairs::terms::{Along, Signed};
use throng_math::pairs::{Layout, OfDistance, Wanted};
use throng_math::program::{Missing, Side, Trace};
use throng_math::rows::{By, OfRow, Seeds, Shape, TableGradient, trace_kernel, trace_row};
use throng_math::samples::{Normal, OfDraws};
use throng_math::steps::{Buffer, Stage, Stages, Table};

use super::cut::Cut;
use super::kernel::{Kernel, Kind};
use super::mesh::MeshKernel;
use super::rows::{Fold, RowKernel};
use super::steps::{ListedKernel, MakingKernel, Part, PullKernel, StepKernel, routines};
use super::tree::{Part as TreePart, Scheme, TermCode, TreeKernel};
use crate::backend::Traversal::{Direct, Listed};
use crate::backend::{AnyTerm, PairJob};
use crate::formula::{Output, Radial, Real, Row, Rowwise};
use crate::{Key, Precision};

#[derive(Clone)]
struct Softened;

impl Radial<1> for Softened {
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        (r2 + softening2).rsqrt_cubed()
    }
}

struct EveryOperation;

impl Rowwise<2, 1> for EveryOperation {
    fn eval<R: Real>(
        &self,
        start: [R; 2],
        [rate]: [R; 1],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let going = |[a, _]: [R; 2]| a.lower(10.0);
        R::repeat_while(5, start, going, |round, [a, b]| {
            let (u, z) = (row.uniform(), row.normal());
            [
                (a + z).sin() * u.cos() / b.rsqrt() + row.interpolate(0, a * round).erfc(),
                R::select(!u.lower(rate), u.powf(a).atan2(row.index()), z.round_ties_even()),
            ]
        })
    }
}

fn kinds(precision: Precision) -> Vec<(&'static str, Kind)> {
    let double = precision == Precision::F64;
    let pairs = |trace: Trace, layout, sizes, k, traversal| {
        let trace = trace.lowered(Missing::Nothing, double).unwrap();
        let (name, parameters) = (["", ""], vec![0.0]);
        let job = PairJob {
            name,
            layout,
            trace,
            term: None,
            pullback: None,
            parameters,
            precision,
            skip_self: true,
            traversal,
            generic: false,
            reach: f64::INFINITY,
        };
        Kind::Pairs(Cut::new(&job, &job.trace, sizes, k, false).unwrap().kernel)
    };
    let layout = Layout { dimension: 3, extras: [0, 1], parameters: 1, ..Layout::default() };
    let wide = Layout { dimension: 128, extras: [0, 0], ..layout };
    let force = Along(OfDistance(Softened)).trace(layout).unwrap();
    let gradient = force
        .gradient(
            layout,
            Wanted { side: Side::Target, position: true, values: false, parameters: true },
        )
        .unwrap();
    let shape = Shape { tables: 1, double };
    let formula = trace_kernel(&OfRow(EveryOperation), shape).unwrap();
    let mut by_table = TableGradient::new(vec![Some(9)], double);
    by_table.take(&[vec![1, 0]]);
    let by_table =
        formula.row_gradient(Seeds::Linear(&[[1.0, 0.0, 0.0]; 2]), By::Tables(&by_table)).unwrap();
    let rows = |trace: &Trace, fold, [sobol, resumes]: [bool; 2]| {
        let Trace { program, constants, .. } = trace.lowered(Missing::Nothing, double).unwrap();
        let (constants, parameters) = (constants.len(), (!sobol).then_some(1));
        Kind::Rows(Arc::new(RowKernel {
            program,
            constants,
            widths: vec![2],
            tables: 1,
            parameters,
            sobol,
            phase: usize::from(resumes),
            resumes,
            fold,
        }))
    };
    let steps = |whole_systems| {
        let (mut stages, [rate, noise]) = (Stages::new(true), [0, 1].map(Buffer::own));
        stages.drift(Buffer::VELOCITIES, 0.5);
        stages.force(rate, [Buffer::POSITIONS, Buffer::VELOCITIES]);
        stages.list.push(Stage::Watch { accelerations: rate, velocities: Buffer::VELOCITIES });
        let (state, table) = ([Buffer::POSITIONS, Buffer::VELOCITIES], Table(Buffer::own(2)));
        stages.kepler(state, state, 1.0, table);
        stages.list.push(Stage::Scale { values: rate, factors: state[1] });
        stages.list.push(Stage::Perturbation { accelerations: rate, positions: state[0], table });
        if whole_systems {
            let jacobi = |back| Stage::Jacobi { to: rate, from: state[0], back, table };
            stages.list.extend([jacobi(false), jacobi(true), Stage::Lookout { table }]);
        }
        let routine = |name: Routine| {
            let trace = name.program(3, double).lowered(Missing::Nothing, double).unwrap();
            (name, trace.program, trace.constants.len())
        };
        let routines = routines(&stages.list).into_iter().map(routine).collect();
        stages.kick(rate, 1.0);
        stages.draw(noise, Key::new(0), 0);
        stages.kick(noise, 1.0);
        let normal = trace_kernel(&OfDraws(&Normal), shape)
            .unwrap()
            .lowered(Missing::Nothing, double)
            .unwrap();
        let field =
            trace_row(shape, |row| [0, 4, 2].map(|column| row.column(column) * row.parameter(0)))
                .unwrap();
        let pull = PullKernel {
            program: force.program.clone(),
            layout,
            numbers: [1, 0, 1, 1],
            has_own_factors: true,
        };
        Kind::Steps(Arc::new(StepKernel {
            list: stages.list,
            rates: stages.rates,
            dimension: 3,
            pulls: vec![pull; 2],
            whole_systems,
            normal: Some((normal.program, normal.constants.len())),
            field: Some((field.program, 0)),
            routines,
            moments: 1,
        }))
    };
    let making = ["follow", "count", "allot", "fill", "order", "list"].into_iter().zip(Part::ALL);
    let making =
        making.map(|(name, part)| (name, Kind::Making(MakingKernel { part, dimension: 3 })));
    let program = force.program.clone();
    let listed = ListedKernel { program, layout, numbers: [1, 0, 1], is_weighted: true };
    let near = Reach::Cutoff { cutoff: 1.0, sides: [f64::INFINITY; 3] };
    let term = TermCode { program: force.program.clone(), numbers: [1, 0] };
    let trees = [
        ("tree-seed", 0, TreePart::Seed { side: 1, parts: 2 }),
        ("tree-merge", 0, TreePart::Merge),
        ("tree-count", 0, TreePart::Count),
        ("tree-tally", 0, TreePart::Tally),
        ("tree-split", 0, TreePart::Split),
        ("tree-pack", 0, TreePart::Pack { side: 0, parts: 1 }),
        ("tree-weigh", 0, TreePart::Weigh),
        ("tree-walk", 0, TreePart::Walk(term.clone())),
        ("multipole-weigh", 8, TreePart::Weigh),
        ("multipole-walk", 8, TreePart::Walk(term.clone())),
        ("multipole-probe", 8, TreePart::Probe(term)),
        ("multipole-judge", 8, TreePart::Judge { outputs: 3 }),
    ];
    let trees = trees.map(|(name, degree, part)| {
        let scheme = Scheme { dimension: 3, widths: layout.widths(), degree };
        (name, Kind::Tree(TreeKernel { part, scheme }))
    });
    let kinds = [
        ("over-lists", Kind::Listed(listed)),
        ("whole-steps", steps(true)),
        ("between-forces", steps(false)),
        ("gather", Kind::Gather),
        ("take", Kind::Take { words: 4 }),
        ("mesh-spread", Kind::Mesh(MeshKernel::Spread { order: 6 })),
        ("mesh-drain", Kind::Mesh(MeshKernel::Drain)),
        ("mesh-transform", Kind::Mesh(MeshKernel::Transform { filters: true })),
        ("mesh-interpolate", Kind::Mesh(MeshKernel::Interpolate { order: 6, gradient: true })),
        ("gravity", pairs(force.clone(), layout, [1, 4096, 4096], None, Direct)),
        ("cells", pairs(force.clone(), layout, [1, 4096, 4096], None, Listed(near))),
        ("few-targets", pairs(force.clone(), layout, [1, 8, 4096], None, Direct)),
        ("ensemble", pairs(force, layout, [1000, 3, 3], None, Direct)),
        (
            "gradient",
            pairs(gradient, Layout { extras: [3, 1], ..layout }, [1, 4096, 4096], None, Direct),
        ),
        (
            "smallest",
            pairs(
                Signed(OfDistance(Softened), 1.0).trace(wide).unwrap(),
                wide,
                [1, 4096, 4096],
                Some(10),
                Direct,
            ),
        ),
        ("row-values", rows(&formula, Fold::Store(vec![1, 1]), [false; 2])),
        ("row-sums", rows(&formula, Fold::Moments, [true, false])),
        ("row-extremes", rows(&formula, Fold::Extremes, [false, true])),
        ("row-tallies", rows(&by_table, Fold::Tallies(4), [false, true])),
        ("bits", Kind::Integers { ranged: false }),
        ("integers", Kind::Integers { ranged: true }),
        ("segments", Kind::Segments),
        ("rankings", Kind::Rankings),
        ("magnitudes", Kind::Magnitudes),
    ];
    making.chain(trees).chain(kinds).collect()
}

/// With `THRONG_KERNELS` set to a folder, the source of each kernel is left there.
#[test]
#[ignore = "needs NVRTC on the library path, and CUDA_PATH; run with --ignored"]
fn every_kernel_compiles_for_sm_90() {
    for precision in [Precision::F32, Precision::F64] {
        for ((name, kind), grid_constants) in
            kinds(precision).into_iter().flat_map(|kind| [(kind.clone(), false), (kind, true)])
        {
            let (kernel, mut options) = (
                Kernel(kind, precision),
                <CudaCompiler as Compiler>::CompilationOptions::default(),
            );
            options.supports_features.grid_constants = grid_constants;
            let compiled = kernel.compile(
                &mut CudaCompiler::default(),
                &options,
                ExecutionMode::Unchecked,
                kernel.address_type(),
            );
            let include_paths = vec![install::include_path().display().to_string()];
            let options = cudarc::nvrtc::CompileOptions {
                arch: Some("sm_90"),
                include_paths,
                ..Default::default()
            };
            let source = compiled.unwrap().source;
            let ptx = cudarc::nvrtc::compile_ptx_with_opts(&source, options);
            let ptx = ptx.unwrap_or_else(|error| panic!("{name} in {precision}: {error}")).to_src();
            assert!(ptx.contains(".target sm_90") && ptx.contains(".entry throng"));
            if let Some(folder) = std::env::var_os("THRONG_KERNELS") {
                let path = std::path::Path::new(&folder).join(format!("{name}-{precision}.cu"));
                std::fs::write(path, source).unwrap();
            }
        }
    }
}
