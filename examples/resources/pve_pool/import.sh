# The id is the pool's full name.
terraform import pve_pool.prod kubernetes/prod
