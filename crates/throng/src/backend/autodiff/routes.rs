//! The gradient of a route between rows and edges, which is the route back.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, unary};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Tensor, TensorPrimitive};

use crate::backend::{Ends, Route, ThrongBackend};

type Way<B> = (Ends<B>, Route);

fn along<B: ThrongBackend>(tensor: FloatTensor<B>, (incidence, route): &Way<B>) -> FloatTensor<B> {
    let tensor = Tensor::from_primitive(TensorPrimitive::Float(tensor));
    B::routed(tensor, incidence, *route).into_primitive().tensor()
}

pub(super) fn routed<B: ThrongBackend, C: CheckpointStrategy>(
    tensor: Tensor<Autodiff<B, C>, 3>,
    incidence: &Ends<B>,
    route: Route,
) -> Tensor<Autodiff<B, C>, 3> {
    let input = tensor.into_primitive().tensor();
    let output = along::<B>(input.primitive, &(incidence.clone(), route));
    let back = if route == Route::ToEdges { Route::ToRows } else { Route::ToEdges };
    Tensor::from_primitive(TensorPrimitive::Float(
        match Routed.prepare::<C>([input.node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((incidence.clone(), back), output),
            OpsKind::UnTracked(step) => step.finish(output),
        },
    ))
}

#[derive(Debug)]
struct Routed;

impl<B: ThrongBackend> Backward<B, 1> for Routed {
    type State = Way<B>;

    fn backward(self, ops: Ops<Way<B>, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        unary::<B, _>(ops.parents, ops.node, gradients, |seed| along::<B>(seed, &ops.state));
    }
}
