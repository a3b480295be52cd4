"""A shop whose orders earn loyalty points exactly once. Run these from the top of the repository:

export TASKMILL_STORE=sqlite:///shop.db      # or postgresql://user@host/shop
uvicorn examples.shop.app:app
taskmill worker examples.shop.tasks --lifespan examples.shop.database:connect

curl localhost:8000/orders --json '{"customer": "c-1", "cents": 4200}'
curl localhost:8000/jobs/ID
curl localhost:8000/customers/c-1
"""
